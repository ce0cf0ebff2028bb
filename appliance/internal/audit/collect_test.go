package audit

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// sandbox returns the subject of a sandbox that has a record.
func (r *rig) sandbox() func() Subject {
	ctx := r.t.Context()
	check(r.t, r.Store.ReplaceFirstKey(ctx, "digest"))
	owner, err := r.Store.KeyHolder(ctx, "digest")
	check(r.t, err)
	check(r.t, r.Store.CreateInstallation(ctx, store.Installation{ID: "installation"}))
	host, err := r.Store.OnlyHost(ctx)
	check(r.t, err)
	sb := &store.Sandbox{Object: store.NewObject(store.DefaultTeam, "box"), Owned: store.Owned{OwnerID: owner.ID}, HostID: host}
	check(r.t, r.Store.Sandboxes.Insert(ctx, sb, store.Claim{}))
	return func() Subject { return Subject{sb.TeamID, sb.ID, sb.Name} }
}

func TestEachBatchIsRecordedOnceAndConfirmedWhenSaved(t *testing.T) {
	r := newRig(t, DefaultLimits)
	about := r.sandbox()
	var batches atomic.Int64
	fetch := func(ctx context.Context, after int64, _ bool) (protocol.Journal, error) {
		if saved, err := r.Store.AuditReceipt(ctx, about().SandboxID); err == nil && saved < after {
			t.Errorf("%d batches were confirmed with %d on disk", after, saved)
		}
		if after >= batches.Load() {
			return protocol.Journal{}, nil
		}
		return protocol.Journal{Entries: []protocol.Entry{{Kind: protocol.EntryLog, Text: fmt.Sprint(after)}}, More: after+1 < batches.Load()}, nil
	}
	for range 3 {
		batches.Add(3)
		c, other := r.Collect(about, fetch), make(chan struct{})
		go func() { defer close(other); c.CatchUp(t.Context()) }()
		c.CatchUp(t.Context())
		<-other
		c.Stop()
	}
	equal(t, "the trail", textOf(r.all(api.AuditFilter{})), "012345678")
}

func TestAGuestSpeaksOnlyAsAGuest(t *testing.T) {
	r := newRig(t, DefaultLimits)
	c := r.Collect(r.sandbox(), func(_ context.Context, after int64, _ bool) (protocol.Journal, error) {
		if after > 0 {
			return protocol.Journal{}, nil
		}
		return protocol.Journal{Entries: []protocol.Entry{
			{Kind: api.AuditCall}, {Kind: api.AuditNetwork, Action: api.ActionDrop}, {Kind: api.AuditLifecycle, Action: api.ActionDelete},
			{Kind: api.AuditCommand, Action: api.ActionStart}, {Kind: "other"},
			{Kind: api.AuditFile, Action: api.ActionWrite, Path: strings.Repeat("x", 1<<19), Size: -1, SHA256: "<script>"},
		}}, nil
	})
	defer c.Stop()
	equal(t, "whether it caught up", c.CatchUp(t.Context()), true)
	events := r.all(api.AuditFilter{})
	equal(t, "entries", len(events), 1)
	e := events[0]
	equal(t, "the entry", fmt.Sprint(e.Source, len(e.Path), e.Size, e.SHA256, e.Truncated), fmt.Sprint(api.SourceGuest, maxPathBytes, 0, "", true))
}

func TestCatchingUpEnds(t *testing.T) {
	r := newRig(t, DefaultLimits)
	about := r.sandbox()
	var sent atomic.Int64
	for name, fetch := range map[string]Fetch{
		"silent": func(ctx context.Context, _ int64, _ bool) (protocol.Journal, error) {
			<-ctx.Done()
			return protocol.Journal{}, ctx.Err()
		},
		"endless": func(context.Context, int64, bool) (journal protocol.Journal, _ error) {
			for journal.More = true; len(journal.Entries) < 60; sent.Add(maxTextBytes) {
				journal.Entries = append(journal.Entries, protocol.Entry{Kind: protocol.EntryLog, Text: strings.Repeat("x", maxTextBytes)})
			}
			return journal, nil
		},
	} {
		c, began := r.Collect(about, fetch), time.Now()
		equal(t, "whether it caught up", c.CatchUp(t.Context()), false)
		if c.Stop(); time.Since(began) > 10*catchUpLimit || sent.Load() > 3*journalBurst {
			t.Errorf("a guest that is %s took %s, and sent %d bytes", name, time.Since(began), sent.Load())
		}
	}
}
