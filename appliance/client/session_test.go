package client

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
)

// gate is an appliance that takes only its latest session, with a client that signs in from a file.
type gate struct {
	*Client
	t        *testing.T
	mux      *http.ServeMux
	endpoint string
	file     string
	ahead    atomic.Int64 // of the client's clock

	mu     sync.Mutex
	live   string
	tokens []string // of each sign-in
}

func reply(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) }

func unauthorized(w http.ResponseWriter) {
	w.WriteHeader(http.StatusUnauthorized)
	reply(w, api.ErrorBody{Error: &api.Error{Code: api.CodeUnauthorized, Message: "refused"}})
}

func newGate(t *testing.T) *gate {
	g := &gate{t: t, mux: http.NewServeMux(), file: filepath.Join(t.TempDir(), "token")}
	g.mux.HandleFunc("GET /v1/caller", func(w http.ResponseWriter, r *http.Request) {
		reply(w, api.Caller{TeamName: r.Header.Get(api.HeaderTeam)})
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderInstallation, "gate")
		if g.admit(w, r) {
			g.mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	g.endpoint = server.URL
	g.write("a")
	g.connect(Config{OIDCTokenFile: g.file})
	return g
}

func (g *gate) connect(cfg Config) {
	cfg.Endpoint, cfg.OIDCTrust = g.endpoint, "team/trust"
	c, err := New(cfg)
	noError(g.t, err)
	c.oidc.now = func() time.Time { return time.Now().Add(time.Duration(g.ahead.Load())) }
	g.Client = c
}

func (g *gate) admit(w http.ResponseWriter, r *http.Request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.URL.Path != "/v1/sessions/oidc" {
		if r.Header.Get("Authorization") != "Bearer "+g.live {
			unauthorized(w)
			return false
		}
		return true
	}
	var in api.OIDCSignIn
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil || in.Trust != "team/trust" || r.Header.Get("Authorization")+r.Header.Get(api.HeaderTeam) != "" {
		g.t.Errorf("signed in with %+v, %v: %v", in, r.Header, err)
	}
	if g.tokens = append(g.tokens, string(in.Token)); in.Token == "expired" {
		unauthorized(w)
		return false
	}
	// The appliance's clock is far from the client's.
	now := time.Now().Add(-24 * time.Hour)
	w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
	g.live = fmt.Sprint("session", len(g.tokens))
	reply(w, api.Session{Token: api.SecretValue(g.live), ExpiresAt: now.Add(time.Hour)})
	return false
}

func (g *gate) write(token string) { noError(g.t, os.WriteFile(g.file, []byte(token+"\n"), 0o600)) }

func (g *gate) pass(d time.Duration) { g.ahead.Add(int64(d)) }

func (g *gate) endSession() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.live = "none"
}

func (g *gate) call() {
	g.t.Helper()
	_, err := g.Caller(g.t.Context())
	noError(g.t, err)
}

func (g *gate) expectSignIns(want string) {
	g.t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	if got := strings.Join(g.tokens, " "); got != want {
		g.t.Fatalf("signed in with %q, want %q", got, want)
	}
}

func TestOneSessionIsSharedAndRenewed(t *testing.T) {
	g := newGate(t)
	crowd := func() {
		var callers sync.WaitGroup
		for i := range 10 {
			callers.Go(func() {
				if who, err := g.InTeam(fmt.Sprint(i)).Caller(t.Context()); err != nil || who.TeamName != fmt.Sprint(i) {
					t.Errorf("got %+v, %v", who, err)
				}
			})
		}
		callers.Wait()
	}
	g.expectSignIns("")
	crowd()
	g.write("b")
	g.pass(25 * time.Minute)
	crowd()
	g.expectSignIns("a")
	g.pass(10 * time.Minute)
	crowd()
	g.expectSignIns("a b")
	g.write("c")
	g.endSession()
	crowd()
	g.expectSignIns("a b c")
}

func TestASessionOutlastsItsToken(t *testing.T) {
	g := newGate(t)
	g.call()
	g.write("expired")
	g.pass(40 * time.Minute)
	g.call()
	g.call()
	g.expectSignIns("a expired")
	g.pass(21 * time.Minute)
	if _, err := g.Caller(t.Context()); !api.HasCode(err, api.CodeUnauthorized) || !strings.Contains(err.Error(), "team/trust") {
		t.Errorf("got %v", err)
	}
}

func TestARefusalIsRepeatedOnceAndACommandNever(t *testing.T) {
	g := newGate(t)
	var arrived atomic.Int32
	g.mux.HandleFunc("/v1/sandboxes/", func(w http.ResponseWriter, _ *http.Request) {
		arrived.Add(1)
		unauthorized(w)
	})
	if _, err := g.GetSandbox(t.Context(), "box"); !api.HasCode(err, api.CodeUnauthorized) || arrived.Swap(0) != 2 {
		t.Errorf("a read: %v", err)
	}
	if _, err := g.Exec(t.Context(), "box", api.ExecRequest{}); !api.HasCode(err, api.CodeUnauthorized) || arrived.Swap(0) != 1 {
		t.Errorf("a command: %v", err)
	}
}

func TestUploadsAndTunnelsSignInAgain(t *testing.T) {
	g := newGate(t)
	g.mux.HandleFunc("PUT /v1/sandboxes/box/files", func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		reply(w, api.FileInfo{Size: n})
	})
	team := make(chan string, 1)
	g.mux.HandleFunc("GET /v1/sandboxes/box/ports/80", func(w http.ResponseWriter, r *http.Request) {
		team <- r.Header.Get(api.HeaderTeam)
		if socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{api.TunnelProtocol}}); err == nil {
			_ = socket.CloseNow()
		}
	})
	g.call()
	g.endSession()
	if info, err := g.WriteFile(t.Context(), "box", "f", "", strings.NewReader("whole")); err != nil || info.Size != 5 {
		t.Errorf("got %+v, %v", info, err)
	}
	g.endSession()
	tunnel, err := g.InTeam("blue").Dial(t.Context(), "box", 80)
	noError(t, err)
	defer tunnel.Close()
	if got := <-team; got != "blue" {
		t.Errorf("the tunnel was opened in team %q", got)
	}
	g.expectSignIns("a a a")
}

func TestWhatIsFollowedOutlastsItsSession(t *testing.T) {
	g := newGate(t)
	g.mux.HandleFunc("GET /v1/sandboxes/box", func(w http.ResponseWriter, _ *http.Request) { reply(w, api.Sandbox{State: api.SandboxRunning}) })
	g.mux.HandleFunc("GET /v1/sandboxes/box/commands/c/output", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("offset") == "3" {
			reply(w, api.StreamEvent{Type: api.EventExit, Exit: &api.Exit{ExitCode: 7}})
			return
		}
		g.endSession()
		reply(w, api.StreamEvent{Type: api.EventStdout, Data: []byte("one"), Offset: 3})
		reply(w, api.StreamEvent{Type: api.EventError, Error: &api.Error{Code: api.CodeUnauthorized}})
	})
	var out string
	exit, err := g.FollowCommand(t.Context(), "box", "c", 0, func(e api.StreamEvent) error { out += string(e.Data); return nil })
	if err != nil || exit.ExitCode != 7 || out != "one" {
		t.Errorf("the command: %q, %+v, %v", out, exit, err)
	}
	g.expectSignIns("a a")

	// cutOnce sends first and is cut with its session, and from then on sends again.
	cutOnce := func(first, again string) http.HandlerFunc {
		var cut atomic.Bool
		return func(w http.ResponseWriter, _ *http.Request) {
			if cut.Swap(true) {
				fmt.Fprint(w, again)
				return
			}
			g.endSession()
			fmt.Fprint(w, first)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	}
	g.mux.Handle("GET /v1/audit/stream", cutOnce(`{"id": 1}`, `{"id": 2}`))
	for event, err := range g.FollowAudit(t.Context(), api.AuditFilter{}, 0) {
		if noError(t, err); event.ID == 2 {
			break
		}
	}
	g.expectSignIns("a a a")

	g.mux.Handle("GET /v1/templates/t/builds/1/log", cutOnce("one ", "one two"))
	log, err := g.FollowBuildLog(t.Context(), "t", 1)
	noError(t, err)
	defer log.Close()
	g.pass(time.Minute)
	if text, err := io.ReadAll(log); err != nil || string(text) != "one two" {
		t.Errorf("the build's log: %q, %v", text, err)
	}
	g.expectSignIns("a a a a")
}

func TestGitHubActionsGivesTheToken(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer job" || r.FormValue("api-version") != "2.0" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		reply(w, map[string]string{"value": r.FormValue("audience")})
	}))
	defer service.Close()
	t.Setenv(envGitHubURL, service.URL+"/token?api-version=2.0")
	t.Setenv(envGitHubToken, "job")
	g := newGate(t)
	for _, cfg := range []Config{{}, {OIDCAudience: "a&b"}, {OIDCToken: "given"}} {
		g.connect(cfg)
		g.call()
	}
	g.expectSignIns(g.endpoint + " a&b given")

	t.Setenv(envGitHubToken, "stale")
	g.connect(Config{})
	if _, err := g.Caller(t.Context()); err == nil || !strings.Contains(err.Error(), "id-token: write") {
		t.Errorf("got %v", err)
	}
}

func TestUnclearCredentialsAreRefused(t *testing.T) {
	t.Setenv(envGitHubURL, "")
	g := newGate(t)
	g.write("")
	for want, cfg := range map[string]Config{
		"no API key":        {},
		"both an API key":   {APIKey: "hunter2", OIDCTrust: "t", OIDCToken: "hunter2"},
		"but no trust":      {OIDCToken: "hunter2"},
		"but no token":      {OIDCTrust: "t"},
		"both as text":      {OIDCTrust: "t", OIDCToken: "hunter2", OIDCTokenFile: g.file},
		"holds no OIDC":     {OIDCTrust: "t", OIDCTokenFile: g.file},
		"read the OIDC":     {OIDCTrust: "t", OIDCTokenFile: g.file + "-missing"},
		"not a file's name": {OIDCTrust: "t", OIDCTokenFile: "eyJh.hunter2.sig"},
	} {
		cfg.Endpoint = g.endpoint
		c, err := New(cfg)
		if err == nil {
			_, err = c.Caller(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	g.expectSignIns("")
}

func TestHealthSpendsNoToken(t *testing.T) {
	g := newGate(t)
	// The gate refuses all but a session, so this is the answer to a request that had none.
	if _, err := g.Health(t.Context()); !api.HasCode(err, api.CodeUnauthorized) || len(g.tokens) > 0 {
		t.Errorf("signed in with %q, and got %v", g.tokens, err)
	}
}
