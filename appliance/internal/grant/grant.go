// Package grant connects guests to the broker, and keeps what each is allowed
// in step with its policies and secrets.
package grant

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/watch"
)

// A guest whose grants could not be read is tried again after retryDelay. Unless
// the database is at fault, that grows to maxRetryDelay.
const (
	retryDelay    = time.Second
	maxRetryDelay = 30 * time.Second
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

// subjects returns the IDs whose changes can change what is granted.
func (b Bindings) subjects() []string {
	ids := []string{egress.Everyone, b.TeamID}
	for _, binding := range b.Secrets {
		ids = append(ids, binding.ID)
	}
	for _, binding := range b.Policies {
		ids = append(ids, binding.ID)
	}
	return ids
}

// Gate holds the links of all running guests.
type Gate struct {
	Broker   *broker.Broker
	Policies *egress.Service
	Secrets  *secret.Service
	Names    *Names
	// Watcher, which is nil outside a fleet, must call Refresh.
	Watcher *watch.Watcher
	Log     *slog.Logger

	// mu is never held while the database is read.
	mu    sync.Mutex
	links map[*Link]*standing
	// retrying is true while a retry is due or under way.
	retrying bool
}

// standing is what a Gate has of a link that is open.
type standing struct {
	bindings Bindings
	// denied is true while it has no grants because they could not be read.
	denied bool
	// release ends the watch of its subjects.
	release func()
}

// Changed puts in force the present state of what id names, on every host: a
// policy, a secret, a team's default or the ceiling.
func (g *Gate) Changed(id string) {
	var announcing sync.WaitGroup
	announcing.Go(func() { g.Watcher.Announce(id) })
	g.Refresh(id)
	announcing.Wait()
}

// Refresh is Changed for this host alone.
func (g *Gate) Refresh(id string) {
	var outage error
	for _, l := range g.linksWhere(func(s *standing) bool { return slices.Contains(s.bindings.subjects(), id) }) {
		// Once one has waited for the database in vain, the rest do not.
		if err := l.reload(outage); isOutage(err) {
			outage = err
		}
	}
}

func isOutage(err error) bool {
	return store.IsUnavailable(err) || errors.Is(err, context.DeadlineExceeded)
}

func (g *Gate) linksWhere(match func(*standing) bool) []*Link {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(g.links)), func(l *Link) bool { return !match(g.links[l]) })
}

// Read returns what bindings grant now.
func (g *Gate) Read(ctx context.Context, b Bindings) (grants broker.Grants, err error) {
	grants.Quota = b.Quota
	if grants.Secrets, err = g.Secrets.Grants(ctx, b.TeamID, b.Secrets); err == nil {
		grants.Access, err = g.Policies.Access(ctx, b.TeamID, b.Policies, b.Egress)
	}
	return grants, err
}

// retry reads the grants of the links that were denied, and comes again until none is left.
func (g *Gate) retry(waited time.Duration) {
	delay := min(2*waited, maxRetryDelay)
	for _, l := range g.linksWhere(func(s *standing) bool { return s.denied }) {
		if isOutage(l.reload(nil)) {
			delay = retryDelay
			break
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.retrying = slices.ContainsFunc(slices.Collect(maps.Values(g.links)), func(s *standing) bool { return s.denied }); g.retrying {
		time.AfterFunc(delay, func() { g.retry(delay) })
	}
}
