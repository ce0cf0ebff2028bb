// Package grant connects guests to the broker, and keeps what each is allowed
// in step with its policies and secrets.
package grant

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/network"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Bindings are the policies and secrets of one guest.
type Bindings struct {
	TeamID   string
	Policies []store.PolicyBinding
	Egress   *api.EgressRules
	Secrets  map[string]store.SecretBinding
	Quota    broker.Quota
	// MiBPerSecond limits its connections in each direction. Zero is no limit.
	MiBPerSecond int
}

func (b Bindings) include(id string) bool {
	if id == egress.Everyone || id == b.TeamID {
		return true
	}
	for _, binding := range b.Secrets {
		if binding.ID == id {
			return true
		}
	}
	return slices.ContainsFunc(b.Policies, func(binding store.PolicyBinding) bool { return binding.ID == id })
}

// Gate holds the links of all running guests.
type Gate struct {
	Broker   *broker.Broker
	Policies *egress.Service
	Secrets  *secret.Service
	Log      *slog.Logger

	// mu is held from reading grants until they are in force, so that no
	// change can fall between the two.
	mu    sync.Mutex
	links map[*Link]Bindings
}

// Link is one guest's connection to the broker.
type Link struct {
	gate    *Gate
	session *broker.Session
	pace    *pace
}

// Connect starts serving the guest in a namespace. It fills in the listeners
// and grants of guest.
func (g *Gate) Connect(ctx context.Context, net *network.Namespace, bindings Bindings, guest broker.Guest) (*Link, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var err error
	if guest.TCP, guest.DNS, err = net.ListenBroker(ctx); err != nil {
		return nil, err
	}
	guest.Grants = g.grants(bindings)
	link := &Link{gate: g, pace: newPace()}
	link.pace.set(bindings.MiBPerSecond)
	guest.TCP = pacedListener{guest.TCP, link.pace}
	link.session = g.Broker.Attach(guest)
	if g.links == nil {
		g.links = map[*Link]Bindings{}
	}
	g.links[link] = bindings
	return link, nil
}

// Refresh puts in force the present state of what id names: a policy, a secret,
// a team's default or the ceiling.
func (g *Gate) Refresh(id string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for link, bindings := range g.links {
		if bindings.include(id) {
			link.session.Update(g.grants(bindings))
		}
	}
}

// Read returns what bindings grant now.
func (g *Gate) Read(ctx context.Context, b Bindings) (grants broker.Grants, err error) {
	grants.Quota = b.Quota
	if grants.Secrets, err = g.Secrets.Grants(ctx, b.TeamID, b.Secrets); err == nil {
		grants.Access, err = g.Policies.Access(ctx, b.TeamID, b.Policies, b.Egress)
	}
	return grants, err
}

// grants fails closed: what cannot be read is not granted.
func (g *Gate) grants(b Bindings) broker.Grants {
	grants, err := g.Read(context.Background(), b)
	if err != nil {
		g.Log.Error("denying a guest all egress", "error", err)
		return broker.Grants{}
	}
	return grants
}

// Rebind puts other bindings in force.
func (l *Link) Rebind(bindings Bindings) {
	l.gate.mu.Lock()
	defer l.gate.mu.Unlock()
	if _, open := l.gate.links[l]; open {
		l.gate.links[l] = bindings
		l.pace.set(bindings.MiBPerSecond)
		l.session.Update(l.gate.grants(bindings))
	}
}

// Cut resets the guest's upstream connections, so that the kernel drops what it
// has not delivered. The link stays usable. Cut waits for neither the network
// nor the database.
func (l *Link) Cut() { l.session.Cut() }

// Close ends the guest's connections. Its new ones wait for the next link.
func (l *Link) Close() {
	l.gate.mu.Lock()
	delete(l.gate.links, l)
	l.gate.mu.Unlock()
	l.pace.close()
	l.session.Close()
}
