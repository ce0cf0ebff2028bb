package broker

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Quota is how much of the broker one guest may use. Zero parts set no limit.
type Quota struct {
	// Connections are those open from the guest. The operator's figure also
	// bounds the requests in progress and, doubled, the connections to upstreams.
	Connections int
	// RequestsPerSecond paces requests. The operator's figure also paces new
	// connections and lookups.
	RequestsPerSecond int
}

// DefaultQuota is the operator's unless they choose another.
var DefaultQuota = Quota{Connections: 512, RequestsPerSecond: 1000}

// within returns the lower of each part.
func (q Quota) within(outer Quota) Quota {
	lower := func(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }
	return Quota{lower(q.Connections, outer.Connections), lower(q.RequestsPerSecond, outer.RequestsPerSecond)}
}

// maxHeldBytes is how much of a guest's request bodies may wait to be signed.
const maxHeldBytes = 128 << 20

// limits are those that nobody sets.
type limits struct {
	names int // with a synthetic address

	handshake time.Duration // for a guest's first bytes, a TLS handshake, or a request's header
	silence   time.Duration // until a guest is taken to be waiting for the server to speak
	glance    time.Duration // the same on ports other than 80 and 443, where that is usual
	queue     time.Duration // for a request to wait for its turn
	farewell  time.Duration // for a plain response, once the guest has ended its side
	idle      time.Duration // between requests on a kept-alive connection
	dial      time.Duration // to resolve and connect
	attempt   time.Duration // to connect to one address when there are more to try
	lingering time.Duration // until something still open is logged without waiting for its end
}

var defaultLimits = limits{
	names: 4096,

	handshake: 30 * time.Second,
	silence:   3 * time.Second,
	glance:    50 * time.Millisecond,
	queue:     5 * time.Second,
	farewell:  10 * time.Second,
	idle:      5 * time.Minute,
	dial:      30 * time.Second,
	attempt:   5 * time.Second,
	lingering: 2 * time.Second,
}

// gauge counts what is in progress, up to a limit that can change. Zero is none.
type gauge struct {
	count, limit atomic.Int64
}

// enter returns the limit, and whether there was room. If so, leave must follow.
func (g *gauge) enter() (limit int64, ok bool) {
	limit = g.limit.Load()
	if g.count.Add(1) > limit && limit > 0 {
		g.leave()
		return limit, false
	}
	return limit, true
}

func (g *gauge) leave() { g.count.Add(-1) }

// newPacer returns a limiter that lets one second's worth come at once.
func newPacer(perSecond int) *rate.Limiter {
	if perSecond == 0 {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(perSecond), perSecond)
}

// setQuota puts a guest's own quota in force.
func (s *Session) setQuota(own Quota) {
	q := own.within(s.broker.cfg.Quota)
	s.connections.limit.Store(int64(q.Connections))
	if old := s.turns.Load(); old == nil || old.Burst() != q.RequestsPerSecond {
		s.turns.Store(newPacer(q.RequestsPerSecond))
	}
}

// admit waits for a request's turn. Unless it refuses, s.requests.leave must follow.
func (s *Session) admit() *refusal {
	if limit, ok := s.requests.enter(); !ok {
		return refuse(api.CauseLimit, "the sandbox has %d requests in progress, which is the limit; wait for some to end", limit)
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.broker.limits.queue)
	defer cancel()
	if turns := s.turns.Load(); turns.Wait(ctx) != nil {
		s.requests.leave()
		return refuse(api.CauseLimit, "the sandbox is over its limit of %d requests a second; slow down", turns.Burst())
	}
	return nil
}
