package netlog

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/spool"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
)

func TestEventsOfAnOutageAreWrittenInOrderAndOnce(t *testing.T) {
	const count = 2*maxPending + 1
	host, quiet := storetest.NewHost(t, pgtest.URL(t)), slog.New(slog.DiscardHandler)
	sb, secret := host.AddSandbox(t), &store.Secret{Object: store.NewObject(store.DefaultTeam, "token")}
	secret.Owned = sb.Owned
	if err := host.Secrets.Insert(t.Context(), secret, store.Claim{}); err != nil {
		t.Fatal(err)
	}
	entries, err := spool.Open(spool.Config{Dir: t.TempDir(), HostID: host.ID, Store: host.Store, Log: quiet})
	if err != nil {
		t.Fatal(err)
	}
	defer entries.Close()
	trail := audit.Open(audit.Config{Limits: audit.DefaultLimits, Store: host.Store, Spool: entries, IsSteward: func() bool { return false }, Log: quiet})
	defer trail.Close()
	l := &Log{Store: host.Store, Audit: trail, Spool: entries, Log: quiet}

	host.CutAtCommit()
	for i := range count {
		l.Record(Caller{TeamID: sb.TeamID, ID: sb.ID}, api.NetworkEvent{Path: fmt.Sprint(i), SecretIDs: []string{secret.ID}})
	}
	l.Flush()
	host.Heal()
	storetest.Await(t, "the spool", func() bool { return trail.Flush() == nil })
	for _, log := range []store.EventLog{store.SandboxLog(sb.ID), store.SecretLog(secret.ID)} {
		events, err := l.All(t.Context(), log)
		if err != nil || len(events) != count {
			t.Fatalf("%d events, %v", len(events), err)
		}
		for i, e := range events {
			if e.Path != fmt.Sprint(count-1-i) {
				t.Fatalf("event %d from the end is %+v", i, e)
			}
		}
	}
}
