package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/inflight"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/peer/peertest"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// fleetRig is three hosts with the real routes and guards, and a handler of the
// test's in place of the services. The sandbox named box starts on b.
type fleetRig struct {
	audited
	t       *testing.T
	a, b, c *peertest.Host
	// released counts the calls that a host has said not to wait for.
	released atomic.Int64

	mu      sync.Mutex
	handler func(*server, *peertest.Host, call) error
	best    []*peertest.Host
}

func newFleetRig(t *testing.T) *fleetRig {
	f := &fleetRig{audited: newAudited(t), t: t}
	fleet, ring := new(peertest.Fleet), keyring.New(keyring.Generate())
	serve := func(h *peertest.Host) http.Handler {
		s := &server{Config: Config{Store: f.db, Keyring: ring, Audit: f.trail, Router: h.Router, Log: slog.New(slog.DiscardHandler)}, place: f.place}
		routes := s.routes()
		for i := range routes {
			routes[i].handle = func(c call) error {
				f.mu.Lock()
				handler := f.handler
				f.mu.Unlock()
				return handler(s, h, c)
			}
		}
		all := s.handler(routes)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			all.ServeHTTP(w, r.WithContext(inflight.With(r.Context(), func() { f.released.Add(1) })))
		})
	}
	f.a, f.b, f.c = fleet.Add(t, f.db, "a", serve), fleet.Add(t, f.db, "b", serve), fleet.Add(t, f.db, "c", serve)
	must(f.insert(f.b, api.SandboxSpec{Name: "box"}, store.Claim{}))
	f.handle(sayHost)
	f.prefer(f.c, f.b, f.a)
	return f
}

// end stops a host, and waits until the first has no connection left to it. A call on one may have arrived.
func (f *fleetRig) end(h *peertest.Host) {
	h.Peers.Close()
	harness.Eventually(f.t, "the host is out of reach", func() bool {
		resp, err := f.a.Router.Do(h.Record(), must(http.NewRequestWithContext(f.t.Context(), http.MethodDelete, "/", nil)))
		if err == nil {
			_ = resp.Body.Close()
		}
		return errors.Is(err, peer.ErrUnreached)
	})
}

func (f *fleetRig) handle(handler func(*server, *peertest.Host, call) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.handler = handler
}

func (f *fleetRig) prefer(best ...*peertest.Host) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.best = best
}

func (f *fleetRig) place(context.Context, string, api.SandboxSpec) (hosts []*store.Host, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, h := range f.best {
		hosts = append(hosts, h.Record())
	}
	if len(hosts) == 0 {
		return nil, api.Errorf(api.CodeNoCapacity, "nowhere")
	}
	return hosts, nil
}

func (f *fleetRig) insert(on *peertest.Host, spec api.SandboxSpec, claim store.Claim) (string, error) {
	owner := must(f.db.KeyHolder(f.t.Context(), api.KeyDigest(api.SecretValue(f.key))))
	sb := &store.Sandbox{Object: store.NewObject(store.DefaultTeam, spec.Name), Owned: store.Owned{OwnerID: owner.ID}, HostID: on.ID, State: api.SandboxCreating}
	if sb.Name == "" {
		sb.Name = "sandbox-" + sb.ID[:8]
	}
	return sb.ID, f.db.Sandboxes.Insert(f.t.Context(), sb, claim)
}

func (f *fleetRig) give(to *peertest.Host) { harness.Check(f.t, to.Take(f.t.Context(), f.db, "box")) }

// sayHost answers with the host's name and the length of the body.
func sayHost(_ *server, h *peertest.Host, c call) error {
	size, err := io.Copy(io.Discard, c.Request().Body)
	if err != nil {
		return err
	}
	return c.String(http.StatusOK, fmt.Sprint(h.Record().Name, " ", size))
}

// start makes a request such as "GET /path" of host a, with headers' names and values in turn.
func (f *fleetRig) start(line string, body io.Reader, headers ...string) *http.Response {
	f.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	req := must(http.NewRequestWithContext(f.t.Context(), method, f.a.Public.URL+target, body))
	req.Header.Set("Authorization", "Bearer "+f.key)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := f.a.Public.Client().Do(req)
	harness.Check(f.t, err)
	return resp
}

// do returns the status, any Retry-After and the body.
func (f *fleetRig) do(line, body string, headers ...string) string {
	f.t.Helper()
	resp := f.start(line, strings.NewReader(body), headers...)
	defer resp.Body.Close()
	return strings.Join(strings.Fields(fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Retry-After"), " ", string(must(io.ReadAll(resp.Body))))), " ")
}

// recorded returns the statuses of the calls in the audit trail, oldest first.
func (f *fleetRig) recorded() string {
	var statuses []int
	q := must(f.trail.Select(f.t.Context(), store.DefaultTeam, api.AuditFilter{Kinds: []string{api.AuditCall}}))
	harness.Check(f.t, f.trail.Export(f.t.Context(), q, 0, func(events []api.AuditEvent) error {
		for _, event := range events {
			statuses = append(statuses, event.Status)
		}
		return nil
	}))
	return fmt.Sprint(statuses)
}
