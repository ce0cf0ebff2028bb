package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
)

const testBeat = 50 * time.Millisecond

// member is one host of a fleet, which records every request but the checks of its health.
type member struct {
	*httptest.Server
	// A frozen member takes connections and requests, and answers none.
	frozen atomic.Bool
	checks atomic.Int32

	mu   sync.Mutex
	seen []string
}

func newMember(t *testing.T, installation string, answer http.HandlerFunc) *member {
	m := &member{}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderInstallation, installation)
		check := r.URL.Path == "/health" && r.Header.Get("Authorization") == ""
		if check {
			m.checks.Add(1)
		} else {
			m.mu.Lock()
			m.seen = append(m.seen, r.Method+" "+r.URL.EscapedPath())
			m.mu.Unlock()
		}
		if m.frozen.Load() {
			<-t.Context().Done()
		} else if !check {
			answer(w, r)
		}
	}))
	t.Cleanup(m.Close)
	return m
}

func (m *member) saw(t *testing.T, want ...string) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.seen, want) {
		t.Errorf("%s got %q, want %q", m.URL, m.seen, want)
	}
}

// echo answers with the request's body as a name.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	reply(w, map[string]string{"name": string(body), "state": "running"})
}

func unavailable(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Retry-After", "0")
	w.WriteHeader(http.StatusServiceUnavailable)
	reply(w, api.ErrorBody{Error: &api.Error{Code: api.CodeUnavailable, Message: "not now"}})
}

func hangUp(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
}

func clientOf(t *testing.T, members ...*member) *Client {
	cfg := Config{APIKey: "key"}
	for _, m := range members {
		cfg.Endpoints = append(cfg.Endpoints, m.URL)
	}
	c, err := New(cfg)
	noError(t, err)
	if c.retrying.RetryWaitMax = time.Millisecond; c.fleet != nil {
		c.fleet.beat = 10 * time.Second // so that only a failure changes the endpoint
	}
	return c
}

func TestEndpointsAreChecked(t *testing.T) {
	for want, cfg := range map[string]Config{
		"[https://a https://b/ingle]":  {Endpoint: " https://a/ , https://b/ingle,https://a"},
		"[https://a https://b]":        {Endpoints: []string{"https://a", "https://b"}},
		"endpoint 2 of 2 is not a URL": {Endpoint: "https://a,"},
		"endpoint 1 of 2 is not a URL": {Endpoint: "https://me:canary@a,https://b"},
		"clear text":                   {Endpoint: "https://a,http://b"},
		"remove one of the two":        {Endpoint: "https://a", Endpoints: []string{"https://b"}},
		"no endpoint":                  {Endpoints: []string{""}},
	} {
		if got := fmt.Sprint(cfg.endpoints()); !strings.Contains(got, want) || strings.Contains(got, "canary") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheClientLeavesAnEndpointThatFailsAndStaysWithTheNext(t *testing.T) {
	closed, refusing, good, spare := newMember(t, "i", echo), newMember(t, "i", unavailable), newMember(t, "i", echo), newMember(t, "i", echo)
	closed.Close()
	good.URL = strings.Replace(good.URL, "127.0.0.1", "localhost", 1)
	c := clientOf(t, closed, refusing, good, spare)
	for range 2 {
		got, err := c.RollBackSandbox(t.Context(), "a/b", "s")
		if err != nil || got.Name != `{"snapshot":"s"}` {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
	const call = "POST /v1/sandboxes/a%2Fb/rollback"
	refusing.saw(t, call)
	good.saw(t, call, call)
	spare.saw(t)
	if c.Endpoint() != good.URL || good.checks.Load() != 1 {
		t.Errorf("the endpoint is %s after %d checks", c.Endpoint(), good.checks.Load())
	}
}

func TestASilentEndpointIsWaitedForOnce(t *testing.T) {
	silent, good := newMember(t, "i", echo), newMember(t, "i", echo)
	silent.frozen.Store(true)
	c := clientOf(t, silent, good)
	c.fleet.beat = 4 * testBeat
	for range 5 {
		_, err := c.Exec(t.Context(), "a", api.ExecRequest{})
		noError(t, err)
	}
	if silent.saw(t); silent.checks.Load() > 1 {
		t.Errorf("it was checked %d times", silent.checks.Load())
	}
}

func TestOnlyWhatIsSafeIsRepeatedAfterAHostFails(t *testing.T) {
	for _, endpoints := range []int{1, 2} {
		for _, tc := range []struct {
			code     api.Code
			call     string
			repeated bool
		}{{api.CodeHostFailed, "pause", true}, {api.CodeHostFailed, "restart", false}, {api.CodeHostFailed, "write", false}, {api.CodeGuestFailed, "pause", false}} {
			var calls atomic.Int32
			answer := func(w http.ResponseWriter, r *http.Request) {
				if _, _ = io.Copy(io.Discard, r.Body); calls.Add(1) == 1 {
					w.WriteHeader(tc.code.Status())
				}
				reply(w, api.ErrorBody{Error: &api.Error{Code: tc.code}})
			}
			c := clientOf(t, []*member{newMember(t, "i", answer), newMember(t, "i", answer)}[:endpoints]...)
			var err error
			switch tc.call {
			case "pause":
				_, err = c.PauseSandbox(t.Context(), "a")
			case "restart":
				_, err = c.RestartSandbox(t.Context(), "a")
			case "write":
				_, err = c.WriteFile(t.Context(), "a", "/f", "", strings.NewReader("whole"))
			}
			if tc.repeated && (err != nil || calls.Load() != 2) || !tc.repeated && (!api.HasCode(err, tc.code) || calls.Load() != 1) {
				t.Errorf("%v with %d endpoints: got %v after %d calls", tc, endpoints, err, calls.Load())
			}
		}
	}
}

func TestOnlyWhatIsSafeIsRepeatedElsewhere(t *testing.T) {
	calls := map[string]func(context.Context, *Client) error{
		"create": func(ctx context.Context, c *Client) error {
			_, err := c.CreateSandbox(ctx, api.SandboxSpec{})
			return err
		},
		"exec": func(ctx context.Context, c *Client) error {
			_, err := c.Exec(ctx, "a", api.ExecRequest{})
			return err
		},
		"write": func(ctx context.Context, c *Client) error {
			_, err := c.WriteFile(ctx, "a", "/f", "", strings.NewReader("whole"))
			return err
		},
	}
	for name, call := range calls {
		for _, fault := range []string{"hangs up", "freezes", "dies"} {
			t.Run(name+" "+fault, func(t *testing.T) {
				t.Parallel()
				var first *member
				first = newMember(t, "i", func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					switch fault {
					case "hangs up":
						hangUp(w, r)
					case "freezes":
						first.frozen.Store(true)
					case "dies":
						_ = first.Listener.Close()
					}
					<-t.Context().Done()
				})
				first.Config.SetKeepAlivesEnabled(fault != "dies")
				second := newMember(t, "i", echo)
				c := clientOf(t, first, second)
				_, err := c.fleet.choose(t.Context())
				noError(t, err)
				c.fleet.beat, c.fleet.heard = testBeat, time.Now().Add(time.Hour)
				if err := call(t.Context(), c); name == "create" {
					noError(t, err)
					second.saw(t, "POST /v1/sandboxes")
				} else if second.saw(t); err == nil || !strings.Contains(err.Error(), first.URL) {
					t.Errorf("got %v", err)
				}
			})
		}
	}
}

func TestACallAvoidsAHostThatDiedWhileTheClientWasIdle(t *testing.T) {
	first, second := newMember(t, "i", echo), newMember(t, "i", echo)
	c := clientOf(t, first, second)
	_, err := c.GetSandbox(t.Context(), "a")
	noError(t, err)
	first.frozen.Store(true)
	c.fleet.beat, c.fleet.heard = testBeat, time.Now().Add(-time.Second)
	_, err = c.Exec(t.Context(), "a", api.ExecRequest{})
	noError(t, err)
	first.saw(t, "GET /v1/sandboxes/a")
}

func TestASlowAnswerOfALiveHostIsWaitedFor(t *testing.T) {
	var slow *member
	slow = newMember(t, "i", func(w http.ResponseWriter, r *http.Request) {
		for slow.checks.Load() < 2+lastChecks && r.Context().Err() == nil {
			time.Sleep(testBeat)
		}
		echo(w, r)
	})
	closed := newMember(t, "i", echo)
	closed.Close()
	c := clientOf(t, slow, closed)
	c.fleet.beat = testBeat
	_, err := c.Exec(t.Context(), "a", api.ExecRequest{})
	noError(t, err)
}

func TestAnotherInstallationGetsNoRequest(t *testing.T) {
	ours, theirs := newMember(t, "ours", echo), newMember(t, "theirs", echo)
	c := clientOf(t, ours, theirs)
	_, err := c.GetSandbox(t.Context(), "a")
	noError(t, err)
	ours.Close()
	if _, err = c.GetSandbox(t.Context(), "a"); err == nil || !strings.Contains(err.Error(), theirs.URL+` leads to installation "theirs"`) || !strings.Contains(err.Error(), ours.URL) {
		t.Errorf("got %v", err)
	}
	theirs.saw(t)
}

func TestUploadsTunnelsAndSignInsGoToTheNextEndpoint(t *testing.T) {
	refusing := newMember(t, "i", unavailable)
	info, err := clientOf(t, refusing, newMember(t, "i", echo)).WriteFile(t.Context(), "a", "/f", "", strings.NewReader("whole"))
	if err != nil || info.Name != "whole" {
		t.Errorf("got %+v, %v", info, err)
	}

	tunnel, err := clientOf(t, refusing, newMember(t, "i", func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{api.TunnelProtocol}}); err == nil {
			conn := websocket.NetConn(t.Context(), socket, websocket.MessageBinary)
			_, _ = io.Copy(conn, conn)
		}
	})).Dial(t.Context(), "a", 80)
	noError(t, err)
	defer tunnel.Close()
	_, err = io.WriteString(tunnel, "ping")
	noError(t, err)
	if back, err := io.ReadAll(io.LimitReader(tunnel, 4)); string(back) != "ping" {
		t.Errorf("got %q, %v", back, err)
	}

	g := newGate(t)
	g.endpoint = newMember(t, "gate", unavailable).URL + "," + g.endpoint
	g.connect(Config{OIDCTokenFile: g.file})
	g.call()
}

func TestABuildLogCarriesOnAtTheNextEndpoint(t *testing.T) {
	first := newMember(t, "i", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "one ")
		_ = http.NewResponseController(w).Flush()
		<-t.Context().Done()
	})
	log, err := clientOf(t, first, newMember(t, "i", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "one two") })).FollowBuildLog(t.Context(), "t", 1)
	noError(t, err)
	defer log.Close()
	log.(*resumedLog).opened = time.Now().Add(-time.Minute)
	noError(t, first.Listener.Close())
	first.CloseClientConnections()
	if all, err := io.ReadAll(log); err != nil || string(all) != "one two" {
		t.Errorf("got %q, %v", all, err)
	}
}

func TestWaitsOutlastAFailoverAndOtherCallsOnlyIfPatient(t *testing.T) {
	failingOver := func() *Client {
		var requests atomic.Int32
		return clientOf(t, newMember(t, "i", func(w http.ResponseWriter, r *http.Request) {
			switch n := requests.Add(1); {
			case n <= 8:
				unavailable(w, r)
			case strings.HasSuffix(r.URL.Path, "/output"):
				reply(w, api.StreamEvent{Exit: &api.Exit{}})
			default:
				reply(w, map[string]any{"state": "running", "failover": true, "host_lost": n == 9})
			}
		}))
	}
	if sb, err := failingOver().WaitSandbox(t.Context(), "a", nil); err != nil || sb.HostLost {
		t.Errorf("got %+v, %v", sb, err)
	}
	_, err := failingOver().FollowCommand(t.Context(), "a", "c", 0, nil)
	noError(t, err)
	if _, err := failingOver().PauseSandbox(t.Context(), "a"); !api.HasCode(err, api.CodeUnavailable) {
		t.Errorf("got %v", err)
	}
	c := failingOver()
	c.patient = true
	_, err = c.PauseSandbox(t.Context(), "a")
	noError(t, err)
}

func TestWaitHostDrained(t *testing.T) {
	for last, want := range map[api.HostState]string{api.HostDrained: "[2] <nil>", api.HostLost: "[2] host h is lost, and is not being drained"} {
		var polls atomic.Int32
		c := clientOf(t, newMember(t, "i", func(w http.ResponseWriter, _ *http.Request) {
			reply(w, []api.Host{{State: api.HostDraining, Sandboxes: 2}, {Name: "h", State: last}}[polls.Add(1)-1])
		}))
		var counts []int
		_, err := c.WaitHostDrained(t.Context(), "h", func(h *api.Host) { counts = append(counts, h.Sandboxes) })
		if got := fmt.Sprint(counts, err); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
