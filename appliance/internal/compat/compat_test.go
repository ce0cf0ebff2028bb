package compat

import (
	"archive/zip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
)

// rig is the translation in front of an API whose routes a test supplies, to
// inject the faults that a real one does not have on demand.
type rig struct {
	t   *testing.T
	api *http.ServeMux
	url string
}

func newRig(t *testing.T, patience time.Duration) *rig {
	r := &rig{t: t, api: http.NewServeMux()}
	connect, stop := inprocess.Serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set(api.HeaderInstallation, "test")
		r.api.ServeHTTP(w, req)
	}))
	t.Cleanup(stop)
	s := &server{connect: connect, log: slog.New(slog.DiscardHandler), patience: patience, spools: make(chan struct{}, 2)}
	front := httptest.NewServer(s.mount(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })))
	t.Cleanup(front.Close)
	r.url = front.URL
	return r
}

// on answers a route of the API with what answer returns, which may be an error.
func (r *rig) on(pattern string, answer func(key string) any) {
	r.api.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
		body := answer(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
		if refusal, ok := body.(*api.Error); ok {
			w.WriteHeader(refusal.Code.Status())
			body = api.ErrorBody{Error: refusal}
		}
		_ = json.NewEncoder(w).Encode(body)
	})
}

func (r *rig) always(pattern string, body any) { r.on(pattern, func(string) any { return body }) }

func (r *rig) send(ctx context.Context, route, key, body string) (status int, reply string, err error) {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(ctx, method, r.url+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	req.Header = http.Header{"X-Api-Key": {key}, "X-Access-Token": {key}, headerSandbox: {"box"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

func (r *rig) expect(route, key, body string, wantStatus int, wants ...string) string {
	r.t.Helper()
	status, reply, err := r.send(r.t.Context(), route, key, body)
	if err != nil || status != wantStatus {
		r.t.Errorf("%s %s: got %d, %v, %s; want %d", route, body, status, err, reply, wantStatus)
	}
	for _, want := range wants {
		if !strings.Contains(reply, want) {
			r.t.Errorf("%s %s: %s lacks %q", route, body, reply, want)
		}
	}
	return reply
}

func TestOtherPathsAreLeftAlone(t *testing.T) {
	r := newRig(t, time.Minute)
	for _, path := range []string{"/", "/health", "/v1/sandboxes", "/mcp", "/sandboxes2"} {
		r.expect("GET "+path, "key", "", http.StatusTeapot)
	}
}

func TestRefusals(t *testing.T) {
	r := newRig(t, time.Minute)
	r.always("GET /v1/sandboxes/box", api.Sandbox{ID: "box"})
	r.always("DELETE /v1/sandboxes/box", &api.Error{Code: api.CodeConflict, Field: "deletion_protection"})
	r.expect("GET /sandboxes", "", "", http.StatusUnauthorized, "X-API-Key")
	r.expect("POST /exec", "", "", http.StatusUnauthorized, "X-Access-Token")
	r.expect("DELETE /sandboxes/box/unknown", "key", "", http.StatusNotImplemented, "not among")
	for _, c := range []struct{ route, body, want string }{
		{"GET /sandboxes?sort=name", "", "unknown or repeated"},
		{"GET /sandboxes?status=active,asleep", "", "asleep"},
		{"POST /sandboxes", `{}`, "name: has 0 characters"},
		{"POST /sandboxes", `{"name": "a"} {}`, "not JSON"},
		{"POST /sandboxes", `{"name": "a", "gpu": 1}`, "gpu"},
		{"POST /sandboxes", `{"name": "a", "from_template": "t", "from_snapshot": "s"}`, "one of the two"},
		{"POST /sandboxes", `{"name": "a", "timeout_seconds": 0}`, "timeout_seconds: 0 is out of range"},
		{"POST /sandboxes", `{"name": "a", "preview_access": "legacy_public"}`, "public or private"},
		{"POST /sandboxes", `{"name": "a", "metadata": {"Superserve.working_dir": "/"}}`, "reserved"},
		{"POST /sandboxes", `{"name": "a", "env_vars": {"a b": ""}}`, "env_vars["},
		{"DELETE /sandboxes/box", "", "deletion_protection"},
		{"PATCH /sandboxes/box", `{}`, "changes nothing"},
		{"POST /sandboxes/box/snapshot", `{"kind": "fs"}`, "mem+fs"},
		{"GET /sandboxes/box/network?before=yesterday", "", "give a time"},
		{"POST /templates", `{"name": "superserve/mine", "build_spec": {"from": "x"}}`, "not starting with"},
		{"POST /templates", `{"name": "a", "build_spec": {"from": "x", "steps": [{"user": {"name": "a'b", "sudo": true}}]}}`, "cannot be given sudo"},
		{"POST /exec", `{"command": ""}`, "command: is required"},
		{"GET /files?path=/a/../b", "", "absolute path"},
		{"GET /files?path=/a&format=tar", "", "use zip"},
	} {
		r.expect(c.route, "key", c.body, http.StatusBadRequest, c.want)
	}
	if reply := r.expect("POST /secrets", "key", `{"value": 123456}`, http.StatusBadRequest, "wrong type"); strings.Contains(reply, "123456") {
		t.Errorf("the error holds the value: %s", reply)
	}
}

func TestTokensAreReusedByTheirOwnerAlone(t *testing.T) {
	r := newRig(t, time.Minute)
	var mu sync.Mutex
	minted, revoked := 0, map[string]bool{}
	authorised := func(answer func(key string) any) func(string) any {
		return func(key string) any {
			mu.Lock()
			defer mu.Unlock()
			if revoked[key] {
				return &api.Error{Code: api.CodeUnauthorized}
			}
			return answer(key)
		}
	}
	revoke := func(key string) { authorised(func(string) any { revoked[key] = true; return nil })("") }
	r.on("POST /v1/sandboxes/box/resume", authorised(func(string) any { return api.Sandbox{ID: "box"} }))
	r.on("GET /v1/caller", authorised(func(string) any { return api.Caller{SandboxID: "box"} }))
	r.on("POST /v1/sandboxes/box/tokens", authorised(func(key string) any {
		if key == "a-token" {
			return &api.Error{Code: api.CodeForbidden}
		}
		minted++
		return api.Token{Token: api.SecretValue(fmt.Sprint(key, "-", minted)), ExpiresAt: time.Now().Add(accessLife)}
	}))

	const activate = "POST /sandboxes/box/activate"
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { r.expect(activate, "ann", "", http.StatusOK, `"ann-1"`) })
	}
	callers.Wait()
	r.expect(activate, "bob", "", http.StatusOK, `"bob-2"`)
	r.expect(activate, "a-token", "", http.StatusOK, `"access_token":"a-token"`)
	revoke("ann-1")
	r.expect(activate, "ann", "", http.StatusOK, `"ann-3"`)
	revoke("bob")
	r.expect(activate, "bob", "", http.StatusUnauthorized)
}

func TestACreateThatDoesNotSucceedLeavesNoSandbox(t *testing.T) {
	building := api.Sandbox{ID: "box", TemplateID: "base", State: api.SandboxCreating, StatusMessage: "unpacking"}
	start := func(t *testing.T, patience time.Duration, state func(string) any) (r *rig, deleted chan bool) {
		r, deleted = newRig(t, patience), make(chan bool, 1)
		base := api.Template{Builtin: true, State: api.BuildBuilding, TemplateSpec: api.TemplateSpec{Name: "base"}}
		r.always("GET /v1/templates", api.Page[api.Template]{Items: []api.Template{base}})
		r.always("GET /v1/templates/base", base)
		r.always("POST /v1/sandboxes", building)
		r.on("GET /v1/sandboxes/box", state)
		r.on("DELETE /v1/sandboxes/box", func(string) any { deleted <- true; return nil })
		return r, deleted
	}
	wait := func(t *testing.T, deleted chan bool) {
		select {
		case <-deleted:
		case <-time.After(time.Minute):
			t.Error("the sandbox was not deleted")
		}
	}

	t.Run("slow", func(t *testing.T) {
		r, deleted := start(t, time.Second, func(string) any { return building })
		r.expect("POST /sandboxes", "key", `{"name": "a"}`, http.StatusConflict, "has been deleted", "ingle template logs --follow base")
		wait(t, deleted)
	})
	t.Run("no room", func(t *testing.T) {
		r, deleted := newRig(t, time.Second), make(chan bool, 1)
		var room atomic.Bool
		r.always("GET /v1/templates", api.Page[api.Template]{Items: []api.Template{{Builtin: true, TemplateSpec: api.TemplateSpec{Name: "base"}}}})
		r.on("POST /v1/sandboxes", func(string) any {
			if room.Load() {
				return building
			}
			return &api.Error{Code: api.CodeNoCapacity, Temporary: true}
		})
		r.on("DELETE /v1/sandboxes/box", func(string) any { deleted <- true; return nil })
		r.expect("POST /sandboxes", "key", `{"name": "a"}`, api.CodeNoCapacity.Status(), "host_capacity", "within the 1s")
		room.Store(true)
		wait(t, deleted)
	})
	t.Run("failed", func(t *testing.T) {
		r, deleted := start(t, time.Minute, func(string) any { return api.Sandbox{State: api.SandboxFailed, StatusMessage: "no mirror"} })
		r.expect("POST /sandboxes", "key", `{"name": "a"}`, http.StatusInternalServerError, "no mirror")
		wait(t, deleted)
	})
	t.Run("abandoned", func(t *testing.T) {
		ctx, leave := context.WithCancel(t.Context())
		r, deleted := start(t, time.Hour, func(string) any { leave(); return building })
		if _, _, err := r.send(ctx, "POST /sandboxes", "key", `{"name": "a"}`); err == nil {
			t.Error("it was answered")
		}
		wait(t, deleted)
	})
}

// Clients run a command again at 503, and take a missing exit code for 0.
func TestACommandThatIsLost(t *testing.T) {
	r := newRig(t, time.Minute)
	r.always("GET /v1/sandboxes/box", api.Sandbox{ID: "box"})
	r.api.HandleFunc("POST /v1/sandboxes/box/exec/stream", func(w http.ResponseWriter, _ *http.Request) {
		for _, event := range []api.StreamEvent{
			{Type: api.EventStart}, {Type: api.EventStdout, Data: []byte("so far")},
			{Type: api.EventError, Error: &api.Error{Code: api.CodeUnavailable, Message: "stopping"}},
		} {
			_ = json.NewEncoder(w).Encode(event)
		}
	})
	r.expect("POST /exec", "key", `{"command": "x"}`, http.StatusBadGateway, "stopping")
	r.expect("POST /exec/stream", "key", `{"command": "x"}`, http.StatusOK, `"stdout":"so far"`, `"exit_code":125,"finished":true`)
}

func TestADownloadThatIsCutFails(t *testing.T) {
	r := newRig(t, time.Minute)
	r.api.HandleFunc("GET /v1/sandboxes/box/files", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, 1<<20))
		panic(http.ErrAbortHandler)
	})
	if _, _, err := r.send(t.Context(), "GET /files?path=/a", "key", ""); err == nil {
		t.Error("a part passed for the whole")
	}
}

func TestASandboxsTokenGetsPreviewTokens(t *testing.T) {
	r := newRig(t, time.Minute)
	const preview = " /v1/sandboxes/box/previews/8000"
	r.always("GET /v1/sandboxes/box", api.Sandbox{ID: "box"})
	r.always("GET"+preview, api.Preview{SandboxID: "box", Port: 8000})
	r.always("GET"+preview+"/tokens", &api.Error{Code: api.CodeForbidden})
	r.always("POST"+preview+"/tokens", api.PreviewToken{Token: "made", ExpiresAt: time.Now().Add(time.Hour)})
	for range 2 {
		r.expect("POST /sandboxes/box/preview-ports/8000/token", "a-token", "", http.StatusOK, `"token":"made"`)
	}
}

func TestASandboxThatStallsItsArchivesHoldsUpNoOther(t *testing.T) {
	r := newRig(t, time.Minute)
	r.on("GET /v1/sandboxes/box", func(key string) any { return api.Sandbox{ID: key} })
	r.always("GET /v1/sandboxes/box/files/stat", api.FileInfo{Type: api.FileDirectory})
	var stalled atomic.Int32
	r.api.HandleFunc("GET /v1/sandboxes/{ref}/directories/zip", func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") == "Bearer slow" {
			stalled.Add(1)
			<-req.Context().Done()
		}
		_ = zip.NewWriter(w).Close()
	})
	const download = "GET /files?path=/a&format=zip"
	var slow sync.WaitGroup
	defer slow.Wait()
	ctx, leave := context.WithTimeout(t.Context(), 30*time.Second)
	defer leave()
	for range 4 {
		slow.Go(func() { _, _, _ = r.send(ctx, download, "slow", "") })
	}
	for late := 0; late < 5; {
		if status, _, err := r.send(ctx, download, "other", ""); status != http.StatusOK {
			t.Fatalf("got %d, %v", status, err)
		}
		late += int(stalled.Load())
	}
	if n := stalled.Load(); n != 1 {
		t.Errorf("one sandbox sends %d archives at once", n)
	}
}
