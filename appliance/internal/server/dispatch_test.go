package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/peer/peertest"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/tunnel"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const (
	box     = "/v1/sandboxes/box"
	execBox = "POST " + box + "/exec"
	putFile = "PUT " + box + "/files?path=/f"
)

func TestWhichHostAnswers(t *testing.T) {
	f := newFleetRig(t)
	// The hosts that answer while the owner serves, and while it does not.
	calls := map[string]string{
		execBox: "b-", "PATCH " + box: "b-", "DELETE " + box: "b-", "GET " + box + "/files": "b-", "GET " + box + "/ssh": "b-",
		"PUT " + box + "/secrets/KEY": "b-", "POST /v1/snapshots": "b-",
		"GET " + box: "ba", "GET " + box + "/network": "ba", "GET " + box + "/egress-suggestions": "ba", "GET /v1/audit?sandbox=box": "ba",
		"GET /v1/sandboxes": "aa", "POST " + box + "/tokens": "aa", "PUT " + box + "/previews/80": "aa", "GET /v1/audit": "aa",
		"GET /v1/audit/stream?sandbox=box&follow=true": "aa", "GET /v1/audit?sandbox=gone": "aa", "POST /v1/sandboxes/gone/exec": "aa",
	}
	check := func(turn int, refusal string) {
		for line, hosts := range calls {
			want := "200 " + hosts[turn:turn+1] + " 17"
			if hosts[turn] == '-' {
				want = refusal
			}
			harness.Contains(t, line, f.do(line, `{"sandbox":"box"}`), want)
		}
	}
	check(0, "")
	f.end(f.b)
	check(1, `503 5 {"error":{"code":"unavailable","message":"host b does not answer`)
	f.b.Report(func(h *store.Host) { h.Stopped = true })
	check(1, "host, b, is stopped")
	f.b.Report(func(h *store.Host) { h.Live = false })
	check(1, "host, b, is lost; the sandbox stays there")
}

func TestAForwardedCallIsTheCallersAndIsRecordedOnce(t *testing.T) {
	f := newFleetRig(t)
	f.handle(func(_ *server, _ *peertest.Host, c call) error {
		c.endless()
		return c.String(http.StatusOK, c.entry.caller.RequestID+" "+c.Request().RemoteAddr)
	})
	resp := f.start(execBox, nil, "Ingle-Peer-Client", "192.0.2.1:1", "Ingle-Peer-Request-Id", "mine")
	defer resp.Body.Close()
	ids, got := resp.Header.Values(api.HeaderRequestID), string(must(io.ReadAll(resp.Body)))
	if len(ids) != 1 || ids[0] == "mine" || !strings.HasPrefix(got, ids[0]+" 127.0.0.1:") || resp.Header.Get(headerEndless) != "" {
		t.Errorf("got %s with %v", got, resp.Header)
	}
	harness.Equal(t, "hosts that do not wait for it", f.released.Load(), 2)
	harness.Equal(t, "the trail", f.recorded(), "[200]")

	// A host that forwards a call with no credential has lent it none.
	req := must(http.NewRequest(http.MethodPost, box+"/exec", nil))
	req.Header.Set("Ingle-Peer-Client", "192.0.2.1:1")
	resp, err := f.a.Router.Do(f.b.Record(), req)
	harness.Check(t, err)
	defer resp.Body.Close()
	harness.Equal(t, "status", resp.StatusCode, http.StatusUnauthorized)
}

func TestALostHostTellsNothingOfASandboxOutOfReach(t *testing.T) {
	f := newFleetRig(t)
	f.b.Report(func(h *store.Host) { h.Live = false })
	user := "Bearer " + f.hire(t, "outsider", api.RoleSandboxUser)
	for _, line := range []string{execBox, "GET " + box, "POST /v1/snapshots"} {
		ask := func(name string) string {
			return strings.ReplaceAll(f.do(strings.Replace(line, "/box", "/"+name, 1), `{"sandbox":"`+name+`"}`, "Authorization", user), `"`+name, "")
		}
		harness.Equal(t, line, ask("box"), ask("nil"))
	}
}

// leaveFor has the next host that is called give the sandbox away, after it has read some of the body.
func (f *fleetRig) leaveFor(to *peertest.Host, reading int64) {
	f.handle(func(_ *server, _ *peertest.Host, c call) error {
		_, _ = io.CopyN(io.Discard, c.Request().Body, reading)
		f.handle(sayHost)
		f.give(to)
		return peer.ErrElsewhere
	})
}

func TestACallFollowsASandboxThatMoves(t *testing.T) {
	f := newFleetRig(t)
	large := strings.Repeat("x", 3*keptBytes)
	for _, to := range []*peertest.Host{f.c, f.a, f.a, f.b} {
		f.leaveFor(to, keptBytes)
		harness.Equal(t, "a body that is kept", f.do(execBox, large[:keptBytes]), fmt.Sprint("200 ", to.Record().Name, " ", keptBytes))
	}
	for _, to := range []*peertest.Host{f.c, f.a, f.b} {
		f.leaveFor(to, 0)
		harness.Equal(t, "a file that is not read", f.do(putFile, large), fmt.Sprint("200 ", to.Record().Name, " ", len(large)))
	}
	f.leaveFor(f.c, 2*keptBytes)
	harness.Contains(t, "a file that is partly gone", f.do(putFile, large), "503 1 ", "has just moved")
	harness.Equal(t, "the trail", f.recorded(), "[200 200 200 200 200 200 200 503]")

	req := must(http.NewRequest(http.MethodPost, box+"/exec", nil))
	req.Header = http.Header{"Ingle-Peer-Client": {"192.0.2.1:1"}, "Authorization": {"Bearer " + f.key}}
	resp, err := f.a.Router.Do(f.b.Record(), req)
	harness.Check(t, err)
	defer resp.Body.Close()
	harness.Equal(t, "a forwarded call for a third host", resp.StatusCode, http.StatusServiceUnavailable)
}

func TestABrokenConnectionLeavesARepeatToTheCaller(t *testing.T) {
	f := newFleetRig(t)
	var calls atomic.Int64
	f.handle(func(*server, *peertest.Host, call) error {
		calls.Add(1)
		f.give(f.c)
		panic(http.ErrAbortHandler)
	})
	harness.Contains(t, "answer", f.do(execBox, "{}"), `502 {"error":{"code":"host_failed"`, "may have been carried out")
	harness.Equal(t, "calls", calls.Load(), 1)
}

func TestAnIdempotencyKeyRepeatsNoRestart(t *testing.T) {
	f := newFleetRig(t)
	for _, header := range []string{api.HeaderIdempotencyKey, "X-Idempotency-Key"} {
		f.handle(sayHost)
		harness.Equal(t, "a call that leaves a connection open", f.do("POST "+box+"/restart", ""), "200 b 0")
		var calls atomic.Int64
		f.handle(func(*server, *peertest.Host, call) error {
			calls.Add(1)
			panic(http.ErrAbortHandler)
		})
		harness.Contains(t, header, f.do("POST "+box+"/restart", "", header, "key"), "host_failed")
		harness.Equal(t, "calls", calls.Load(), 1)
	}
}

func TestARefusalReachesACallerWhoIsStillSending(t *testing.T) {
	f := newFleetRig(t)
	f.handle(func(_ *server, _ *peertest.Host, c call) error {
		_, _ = io.CopyN(io.Discard, c.Request().Body, 2*keptBytes)
		return api.Errorf(api.CodeDiskFull, "full")
	})
	resp := f.start(putFile, readerFunc(func(p []byte) (int, error) { return len(p), nil }))
	defer resp.Body.Close()
	harness.Contains(t, "answer", string(must(io.ReadAll(resp.Body))), `"disk_full"`)
}

func TestAReadDoesNotWaitLongForItsOwner(t *testing.T) {
	t.Parallel()
	f := newFleetRig(t)
	f.handle(func(s *server, h *peertest.Host, c call) error {
		if h == f.b {
			<-c.ctx.Done()
		}
		return sayHost(s, h, c)
	})
	harness.Equal(t, "answer", f.do("GET "+box, ""), "200 a 0")
}

func TestATunnelGoesThroughAnotherHost(t *testing.T) {
	f := newFleetRig(t)
	f.handle(func(s *server, _ *peertest.Host, c call) error {
		s.serveTunnel(c, func(_ context.Context, caller *tunnel.Conn) error {
			_, err := caller.Write(must(io.ReadAll(caller)))
			return errors.Join(err, caller.CloseWrite())
		})
		return nil
	})
	socket, _, err := websocket.Dial(t.Context(), f.a.Public.URL+box+"/ports/80", &websocket.DialOptions{ //nolint:bodyclose // the socket has it
		Subprotocols: []string{api.TunnelProtocol}, HTTPHeader: http.Header{"Authorization": {"Bearer " + f.key}},
	})
	harness.Check(t, err)
	conn := tunnel.New(socket)
	defer conn.Close()
	must(conn.Write([]byte("hello")))
	harness.Check(t, conn.CloseWrite())
	harness.Equal(t, "echo", string(must(io.ReadAll(conn))), "hello")
	harness.Equal(t, "the trail", f.recorded(), "[101]")
}

func TestAnSSHConnectionEndsWhenItsSandboxMoves(t *testing.T) {
	t.Parallel()
	f := newFleetRig(t)
	f.handle(func(s *server, _ *peertest.Host, c call) error {
		ctx, cancel := s.whileHere(c.ctx, c.team, c.ref)
		defer cancel()
		c.Response().WriteHeader(http.StatusOK)
		f.give(f.c)
		<-ctx.Done()
		_, err := fmt.Fprint(c.Response(), context.Cause(ctx))
		return err
	})
	harness.Contains(t, "the cause", f.do("GET "+box+"/ssh", ""), "has just moved")
}
