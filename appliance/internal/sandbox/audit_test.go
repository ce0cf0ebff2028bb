package sandbox

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func TestEachPassageIsOneEntry(t *testing.T) {
	dir, ctx := t.TempDir(), audit.WithCaller(t.Context(), audit.Caller{Actor: "ann"})
	db, err := store.Open(ctx, filepath.Join(dir, "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	trail := audit.Open(audit.Config{Limits: audit.DefaultLimits, Store: db, Dir: dir, Log: slog.New(slog.DiscardHandler)})
	defer trail.Close()

	for states, want := range map[string]string{
		"creating creating running running":        "create running ann",
		"creating failed":                          "create failed ann",
		"fork resuming running":                    "restore running ann",
		"running pausing pausing paused paused":    "pause paused ann",
		"running pausing running":                  "pause running ann",
		"pausing paused":                           "pause paused ann",
		"running stopped stopped resuming running": "crash stopped , resume running ann",
		"running restarting running":               "restart running ann",
		"running rolling_back resuming running":    "rollback running ann",
		"paused stopped":                           "stop stopped ann",
		"paused paused deleting":                   "",
		"paused resuming running pausing paused":   "resume running ann, pause paused ann",
	} {
		o := &owner{Service: &Service{Config: Config{Audit: trail}}, record: &store.Sandbox{Object: store.NewObject(store.DefaultTeam, "box")}}
		for i, state := range strings.Fields(states) {
			before := *o.record
			if o.record.State = api.SandboxState(state); state == "fork" {
				o.record.State, o.record.FromSandbox = api.SandboxCreating, "source"
			}
			if i > 0 {
				o.auditState(ctx, &before)
			}
		}
		var got []string
		q, err := trail.Select(ctx, store.DefaultTeam, api.AuditFilter{Sandbox: o.record.ID})
		if err == nil {
			err = trail.Export(ctx, q, 0, func(events []api.AuditEvent) error {
				for _, e := range events {
					got = append(got, e.Action+" "+string(e.State)+" "+e.Actor)
				}
				return nil
			})
		}
		if strings.Join(got, ", ") != want || err != nil {
			t.Errorf("%s: got %q, %v", states, got, err)
		}
	}
}
