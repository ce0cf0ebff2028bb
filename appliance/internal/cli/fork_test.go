package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestForkDeletesItsSnapshotAfterARefusal(t *testing.T) {
	deleted := make(chan string, 1)
	serve(t, map[string]http.HandlerFunc{
		"POST /v1/snapshots":         answer(api.Snapshot{}),
		"DELETE /v1/snapshots/{ref}": func(_ http.ResponseWriter, r *http.Request) { deleted <- r.PathValue("ref") },
		"POST /v1/sandboxes": func(w http.ResponseWriter, r *http.Request) {
			var spec api.SandboxSpec
			if err := json.NewDecoder(r.Body).Decode(&spec); err != nil {
				t.Error(err)
			}
			if spec.Name == "w-1" {
				answer(api.Sandbox{SandboxSpec: spec})(w, r)
				return
			}
			w.WriteHeader(http.StatusConflict)
			answer(api.ErrorBody{Error: &api.Error{Code: api.CodeNameTaken, Message: spec.Name + " is taken"}})(w, r)
		},
	})
	got := ingle(t.Context(), nil, strings.Fields("sandbox fork box w --count 3 --no-wait --json")...)
	var forks []api.Sandbox
	if err := json.Unmarshal([]byte(got.stdout), &forks); err != nil || got.code != 1 || len(forks) != 1 || !strings.Contains(got.stderr, "w-2 is taken") {
		t.Fatalf("got %+v, %v", got, err)
	}
	if len(deleted) != 1 || <-deleted != forks[0].FromSnapshot {
		t.Errorf("snapshot %q was left", forks[0].FromSnapshot)
	}
}

func TestUpdateSendsOnlyTheControlsThatWereGiven(t *testing.T) {
	bodies := make(chan string, 1)
	serve(t, map[string]http.HandlerFunc{"GET /": answer(api.Sandbox{ID: someID}), "PATCH /": func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		bodies <- string(body)
		answer(struct{}{})(w, r)
	}})
	for flags, want := range map[string]string{
		"--pause-after 0 --max-cost 0 --deletion-protection=false": `{"pause_after_seconds":0,"max_cost":0,"deletion_protection":false}`,
		"--pause-when-idle 30m --delete-after-paused 2 --max-run 1h --max-cost 2.5": `{"pause_when_idle_seconds":1800,` +
			`"delete_after_paused_seconds":2,"max_run_seconds":3600,"max_cost":2.5}`,
		"--checkpoint-every 5s --checkpoint-keep 6 --disk-mib-per-second 7 --network-mib-per-second 8": `{"checkpoint_every_seconds":5,` +
			`"checkpoint_keep":6,"disk_mib_per_second":7,"network_mib_per_second":8}`,
	} {
		if got := ingle(t.Context(), nil, strings.Fields("sandbox update box "+flags)...); got.code != 0 {
			t.Fatalf("%s: %+v", flags, got)
		}
		if got := <-bodies; got != want {
			t.Errorf("%s sent\n%s, want\n%s", flags, got, want)
		}
	}
}
