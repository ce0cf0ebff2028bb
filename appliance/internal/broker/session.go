package broker

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
)

// Grants are all that a guest is allowed. The zero value allows nothing. The
// broker keeps the slices, so the caller must not change them afterwards.
type Grants struct {
	Access egress.Access
	// Secrets grant no egress of their own.
	Secrets []secret.Grant
	// Quota can only lower the operator's.
	Quota Quota
}

func (g Grants) secretsFor(d egress.Destination) []secret.Grant {
	return slices.DeleteFunc(slices.Clone(g.Secrets), func(s secret.Grant) bool { return !s.Covers(d) })
}

// Guest is one VM's side of the broker.
type Guest struct {
	// TCP yields the guest's connections. The LocalAddr of each is the address
	// and port that the guest dialled.
	TCP net.Listener
	// DNS receives the guest's queries.
	DNS    net.PacketConn
	Grants Grants
	// Names is what SaveName was told earlier. It may be nil.
	Names map[string]netip.Addr
	// SaveName is called before an address is first answered for a name, which
	// replaces any name that the address had. If it fails, so does the lookup.
	// It may be nil.
	SaveName func(name string, addr netip.Addr) error
	// Record takes the entries of the network log, with all but the ID set. It
	// is called from many goroutines, must not block for long, and may be nil.
	Record func(api.NetworkEvent)
	// Permit is asked just before each dial and each write to an upstream. While
	// it says no, dials fail and a connection that has something to send is
	// reset. It must not block or call the session. Nil means always.
	Permit func() bool
	// Fenced reports whether Permit could come to say no. Only then is the kernel
	// kept from sending after the appliance has been stopped or killed. Nil means
	// whenever there is a Permit.
	Fenced func() bool
}

// Session serves one guest. It is safe for concurrent use.
type Session struct {
	broker              *Broker
	guest               Guest
	names, refusedNames *nameTable
	transports          transports
	fence               *fence

	connections, requests, upstreams gauge
	arrivals                         *rate.Limiter                // of connections and lookups
	turns                            atomic.Pointer[rate.Limiter] // of requests
	held                             *semaphore.Weighted          // of maxHeldBytes
	limitEntries                     *rate.Limiter

	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu     sync.Mutex
	closed bool
	grants Grants
	leases map[*lease]struct{}
}

// lease is the permission of something in progress, which new grants can end.
type lease struct {
	check func(Grants) *refusal
	cut   func(*refusal)
}

// Attach starts serving a guest. The session owns the guest's two listeners.
func (b *Broker) Attach(g Guest) *Session {
	s := &Session{
		broker:       b,
		names:        newNameTable(synthetic, b.limits.names, g.Names, g.SaveName),
		refusedNames: newNameTable(deadEnds, maxRecentNames, nil, nil),
		arrivals:     newPacer(b.cfg.Quota.RequestsPerSecond),
		limitEntries: newPacer(10),
		held:         semaphore.NewWeighted(maxHeldBytes),
		grants:       g.Grants,
		leases:       map[*lease]struct{}{},
	}
	s.requests.limit.Store(int64(b.cfg.Quota.Connections))
	s.upstreams.limit.Store(2 * int64(b.cfg.Quota.Connections))
	s.setQuota(g.Grants.Quota)
	// A secret that is later revoked must not live on in this copy.
	g.Grants, g.Names = Grants{}, nil
	s.guest = g
	s.fence = newFence(g, &s.upstreams)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.transports = s.newTransports()
	s.work.Go(s.serveDNS)
	s.work.Go(s.serveTCP)
	return s
}

// Update replaces the grants. They hold for every lookup, connection and
// request that starts after it returns. Tunnels and requests in progress are
// cut if the new grants would not let them start as they did.
func (s *Session) Update(g Grants) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grants = g
	s.setQuota(g.Quota)
	for l := range s.leases {
		if r := l.check(g); r != nil {
			delete(s.leases, l)
			l.cut(r.withContext("cut when the sandbox's rules or secrets changed"))
		}
	}
}

// Close closes the listeners and every connection, and logs those that were
// open. Once it returns, the guest's callbacks are not called again, but for
// Permit while the kernel still has something to deliver. It can be called more
// than once.
func (s *Session) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()

	s.cancel()
	hangUp(s.guest.TCP)
	hangUp(s.guest.DNS)
	s.work.Wait()
	s.transports.close()
}

func (s *Session) currentGrants() Grants {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.grants
}

// hold runs check on the current grants and, if it passes, on each update
// until release is called; the first refusal then goes to cut. Both run under
// the session's lock, so that no update slips between a check and its use, and
// neither may block.
func (s *Session) hold(check func(Grants) *refusal, cut func(*refusal)) (release func(), _ *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := check(s.grants); r != nil {
		return nil, r
	}
	l := &lease{check, cut}
	s.leases[l] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.leases, l)
	}, nil
}

// enter makes Close wait for a goroutine that net/http started, which must
// call s.work.Done. It returns false if the session is closed.
func (s *Session) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.work.Add(1)
	}
	return !s.closed
}

// outlasts reports whether a listener should be read again after err. It
// pauses first, since a shortage of descriptors or memory takes time to pass.
func (s *Session) outlasts(err error) bool {
	if s.ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
		return false
	}
	s.broker.cfg.Log.Warn("read from a guest's listener", "error", err)
	select {
	case <-s.ctx.Done():
		return false
	case <-time.After(time.Second):
		return true
	}
}

// onDone runs f when ctx is done, unless stop is called first. Close waits for
// f, so ctx must end with the session, and the caller must be counted in s.work.
func (s *Session) onDone(ctx context.Context, f func()) (stop func()) {
	s.work.Add(1)
	cancel := context.AfterFunc(ctx, func() {
		defer s.work.Done()
		f()
	})
	return func() {
		if cancel() {
			s.work.Done()
		}
	}
}
