package grant

import (
	"context"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/network"
)

// Link is one guest's connection to the broker.
type Link struct {
	gate    *Gate
	session *broker.Session
	pace    *pace

	// loading is held from reading grants until they are in force, so that no
	// change can fall between the two.
	loading sync.Mutex
}

// Connect starts serving the guest in a namespace. It fills in the listeners
// and grants of guest.
func (g *Gate) Connect(ctx context.Context, net *network.Namespace, bindings Bindings, guest broker.Guest) (*Link, error) {
	var err error
	if guest.TCP, guest.DNS, err = net.ListenBroker(ctx); err != nil {
		return nil, err
	}
	return g.attach(bindings, guest), nil
}

func (g *Gate) attach(bindings Bindings, guest broker.Guest) *Link {
	l := &Link{gate: g, pace: newPace()}
	l.loading.Lock()
	defer l.loading.Unlock()
	g.mu.Lock()
	if g.links == nil {
		g.links = map[*Link]*standing{}
	}
	g.links[l] = &standing{bindings: bindings, release: func() {}}
	g.mu.Unlock()

	guest.Grants, _ = l.read(nil) // it sees to its failure
	l.pace.set(bindings.MiBPerSecond)
	guest.TCP = pacedListener{guest.TCP, l.pace}
	l.session = g.Broker.Attach(guest)
	return l
}

// reload puts the link's grants in force, as read returns them.
func (l *Link) reload(failure error) error {
	l.loading.Lock()
	defer l.loading.Unlock()
	grants, err := l.read(failure)
	l.session.Update(grants)
	return err
}

// read fails closed: what cannot be read is not granted, until a retry can. Given
// a failure, it fails with that at once. It needs l.loading.
func (l *Link) read(failure error) (grants broker.Grants, err error) {
	g, ctx := l.gate, context.Background()
	var bindings Bindings
	if !l.whileOpen(func(s *standing) { bindings = s.bindings }) {
		return grants, nil
	}
	var release func()
	if err = failure; err == nil {
		release, err = g.Watcher.Hold(ctx, bindings.subjects())
	}
	if err == nil {
		l.whileOpen(func(s *standing) { s.release, release = release, s.release })
		release()
		grants, err = g.Read(ctx, bindings)
	}
	l.whileOpen(func(s *standing) {
		if err != nil && !s.denied {
			g.Log.Error("denying a guest all egress until its policies and secrets can be read", "error", err)
		}
		if s.denied = err != nil; s.denied && !g.retrying {
			g.retrying = true
			time.AfterFunc(retryDelay, func() { g.retry(retryDelay) })
		}
	})
	if err != nil {
		return broker.Grants{}, err
	}
	return grants, nil
}

// whileOpen runs use under the gate's lock, and returns false instead if the link is closed.
func (l *Link) whileOpen(use func(*standing)) bool {
	l.gate.mu.Lock()
	defer l.gate.mu.Unlock()
	s, open := l.gate.links[l]
	if open {
		use(s)
	}
	return open
}

// Rebind puts other bindings in force.
func (l *Link) Rebind(bindings Bindings) {
	if l.whileOpen(func(s *standing) { s.bindings = bindings }) {
		l.pace.set(bindings.MiBPerSecond)
		_ = l.reload(nil) // it sees to its failure
	}
}

// Cut resets the guest's upstream connections, so that the kernel drops what it
// has not delivered. The link stays usable. Cut waits for neither the network
// nor the database.
func (l *Link) Cut() { l.session.Cut() }

// Close ends the guest's connections. Its new ones wait for the next link.
func (l *Link) Close() {
	l.whileOpen(func(s *standing) {
		s.release()
		delete(l.gate.links, l)
	})
	l.pace.close()
	l.session.Close()
}
