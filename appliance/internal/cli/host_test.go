package cli

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func TestADrainIsWaitedFor(t *testing.T) {
	var polls atomic.Int32
	draining := api.Host{ID: someID, Name: "h", State: api.HostDraining, Sandboxes: 2, StatusMessage: "no\x1broom", Labels: map[string]string{"zone": "a"}}
	serve(t, map[string]http.HandlerFunc{
		"POST /v1/hosts/h/drain": answer(draining), "POST /v1/hosts/h/undrain": answer(api.Host{Name: "h", State: api.HostReady}),
		"GET /v1/hosts/h": answer(draining),
		"GET /v1/hosts/" + someID: func(w http.ResponseWriter, r *http.Request) {
			answer(map[bool]api.Host{true: draining, false: {Name: "h", State: api.HostDrained}}[polls.Add(1) == 1])(w, r)
		},
	})
	expect(t, "host drain h --no-wait", "", 0, "h draining", "LABELS STATUS", `zone=a no\x1broom`)
	expect(t, "host drain h", "", 0, `sandboxes left: 2; no\x1broom`, "h drained")
	expect(t, "host get h", "", 0, "State: draining", "Labels: zone=a", "Sandboxes: 2, of which 0 run")
	expect(t, "host undrain h", "", 0, "h ready")
}

func TestAHostWithSandboxesIsRemovedOnlyByForce(t *testing.T) {
	var removed atomic.Int32
	serve(t, map[string]http.HandlerFunc{
		"GET /v1/hosts/full":         answer(api.Host{ID: someID, Name: "full", State: api.HostLost, Sandboxes: 3}),
		"GET /v1/hosts/empty":        answer(api.Host{ID: someID, Name: "empty", State: api.HostDrained}),
		"DELETE /v1/hosts/" + someID: func(w http.ResponseWriter, _ *http.Request) { removed.Add(1); w.WriteHeader(http.StatusNoContent) },
	})
	expect(t, "host remove full", "", 1, "sandboxes on it: 3", "newest upload", "--force")
	if removed.Load() != 0 {
		t.Error("it was removed")
	}
	expect(t, "host remove full --force", "", 0, "Removed host full", "newest upload")
	expect(t, "host remove empty", "", 0, "Removed host empty")
}

func TestBucketCommands(t *testing.T) {
	endpoint := serve(t, map[string]http.HandlerFunc{
		"GET /v1/bucket":          answer(api.Bucket{URL: "s3://b", Chunks: 2, StoredBytes: 2048, StatusMessage: "denied"}),
		"POST /v1/bucket/collect": answer(api.Collection{RemovedObjects: 3, RemovedBytes: 1024}),
	})
	expect(t, "bucket status", "", 0, "Bucket: s3://b Chunks: 2 Stored: 2.0 KiB Status: denied")
	expect(t, "bucket collect", "", 0, "removed: 3 (1.0 KiB)")
	t.Setenv(client.EnvEndpoint, "")
	expect(t, "ssh-config --endpoint "+endpoint+",https://b.test", "", 0, "--endpoint '"+endpoint+",https://b.test'")
}

func TestWhereASandboxIs(t *testing.T) {
	now := time.Now()
	plain := api.Sandbox{ID: someID, HostID: "1", HostName: "one", Storage: api.Storage{SavedHere: true}}
	moved := api.Sandbox{
		ID: someID, HostID: "2", HostName: "two", HostLost: true, Storage: api.Storage{Uploaded: true}, RecoveryPointAt: &now,
		LastRecovery: &api.Recovery{Cause: api.RecoveryHostLost, FromHost: "one", LostSeconds: 61.2, KeptSnapshotID: "kept"},
	}
	moved.Failover, moved.HostLabels = true, map[string]string{"a": "1", "b": "2"}
	write, bodies := record(t, plain)
	serve(t, map[string]http.HandlerFunc{
		"GET /v1/sandboxes/plain": answer(plain), "GET /v1/sandboxes/moved": answer(moved), "POST /v1/sandboxes": write, "PATCH /v1/sandboxes/": write,
		"GET /v1/sandboxes": func(w http.ResponseWriter, r *http.Request) {
			answer(api.Page[api.Sandbox]{Items: map[string][]api.Sandbox{"": {plain, moved}, "one": {plain}}[r.URL.Query().Get("host")]})(w, r)
		},
	})
	expect(t, "sandbox get moved", "", 0, "Host: two (lost)", "Host labels: a=1 b=2", "Storage: bucket", "Recovery point:", "Failover: on",
		"host one was lost", "losing 1m1s", "snapshot kept")
	expect(t, "sandbox list", "", 0, "HOST", "two (lost)")
	quiet := expect(t, "sandbox get plain", "", 0).stdout + expect(t, "sandbox list --host one", "", 0).stdout
	for _, word := range []string{"HOST", "Storage", "ecovery", "Failover"} {
		if strings.Contains(quiet, word) {
			t.Errorf("one host with no bucket shows %s:\n%s", word, quiet)
		}
	}
	expect(t, "sandbox list --host none", "", 0, "No sandbox matches")
	expect(t, "sandbox fork box --no-wait --failover --host-label a=1", "", 0)
	expectBody(t, bodies, `{"from_sandbox":"box","host_labels":{"a":"1"},"failover":true}`)
	expect(t, "sandbox update moved --failover=false --host-label c=3 --unset-host-label a", "", 0)
	expectBody(t, bodies, `{"host_labels":{"b":"2","c":"3"},"failover":false}`)
}
