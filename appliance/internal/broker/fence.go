package broker

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
)

var errFenced = refuse(api.CauseUpstream, "the sandbox's host has lost touch with its fleet, so the sandbox's egress is stopped; try again")

// fence holds every socket that a session has towards an upstream or a proxy,
// from its dial until the kernel has nothing more to send on it.
type fence struct {
	permit, fenced func() bool // either may be nil
	// upstreams also counts the sockets that are closed but still sending.
	upstreams *gauge

	mu    sync.Mutex
	dials map[*context.CancelCauseFunc]struct{}
	wires map[*wire]struct{}
}

func newFence(g Guest, upstreams *gauge) *fence {
	return &fence{
		permit: g.Permit, fenced: g.Fenced, upstreams: upstreams,
		dials: map[*context.CancelCauseFunc]struct{}{}, wires: map[*wire]struct{}{},
	}
}

func (f *fence) permits() bool { return f.permit == nil || f.permit() }

// strict reports whether a copy of the guest could come to run elsewhere.
func (f *fence) strict() bool { return f.permit != nil && (f.fenced == nil || f.fenced()) }

// dial runs connect, which must return a TCP connection, if that is permitted.
func (f *fence) dial(ctx context.Context, connect func(context.Context) (net.Conn, error)) (net.Conn, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	f.mu.Lock()
	f.dials[&cancel] = struct{}{}
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.dials, &cancel)
	}()

	if !f.permits() {
		return nil, errFenced
	}
	conn, err := connect(ctx)
	if err != nil {
		if cutOr(ctx, nil) == errFenced {
			return nil, errFenced
		}
		return nil, err
	}
	w, err := newWire(f, conn)
	if err != nil {
		hangUp(conn)
		return nil, err
	}
	f.mu.Lock()
	f.wires[w] = struct{}{}
	f.mu.Unlock()
	if cutOr(ctx, nil) == errFenced || !f.permits() {
		w.sever()
		return nil, errFenced
	}
	return w, nil
}

func (f *fence) forget(w *wire) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.wires, w)
}

// Cut resets the guest's upstream connections and ends its dials, so that the
// kernel drops what it has not delivered. The session stays usable. Cut does
// not wait for the network, and can be called after Close.
func (s *Session) Cut() {
	f := s.fence
	f.mu.Lock()
	for cancel := range f.dials {
		(*cancel)(errFenced)
	}
	wires := slices.Collect(maps.Keys(f.wires))
	f.mu.Unlock()
	for _, w := range wires {
		w.sever()
	}
}
