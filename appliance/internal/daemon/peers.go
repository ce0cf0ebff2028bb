package daemon

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// A host looks for new ones this often, and less so in a large fleet, since each look reads every host's row.
const (
	lookForHostsEvery = 2 * time.Second
	lookEveryPerHost  = 10 * time.Millisecond
)

// openFleet binds --fleet-listen. Other hosts are served once servePeers has the master key.
func (s *sockets) openFleet(address string) error {
	// A peer that has gone silent gives up its requests, as a client that hangs up does.
	config := net.ListenConfig{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 5}}
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return fmt.Errorf("--fleet-listen: %w", err)
	}
	s.fleet = &socket{Listener: listener, secure: true}
	return nil
}

// listeners returns where this host can be reached, for other hosts to keep their
// guests from. address is the one that they dial, and is empty outside a fleet.
func (s *sockets) listeners(ctx context.Context, address string) (all []netip.AddrPort, err error) {
	if address == "" {
		return nil, nil
	}
	addrs, err := egress.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	name, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, portErr := net.DefaultResolver.LookupPort(ctx, "tcp", service)
	dialled, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if err = cmp.Or(portErr, err); err != nil {
		return nil, fmt.Errorf("--fleet-address: %w", err)
	}
	for _, addr := range append(addrs, dialled...) {
		for _, port := range append(s.ports(), uint16(port)) { //nolint:gosec // it is a port
			// No guest reaches the others, on any host.
			if at := netip.AddrPortFrom(addr.Unmap(), port); addr.IsGlobalUnicast() && !slices.Contains(all, at) {
				all = append(all, at)
			}
		}
	}
	return all, nil
}

// servePeers lets other hosts in at the door, and keeps guests from their
// listeners, until the servers close. It returns nil outside a fleet.
func (s *servers) servePeers(ctx context.Context, install *installation, db *store.Store, member *fleet.Member, guard *egress.Guard) (*peer.Router, error) {
	if s.sockets.fleet == nil {
		return nil, nil
	}
	network, err := peer.New(install.keyring.MAC([]byte("fleet TLS")), install.hostID)
	if err != nil {
		return nil, err
	}
	watch := &listenerWatch{db: db, guard: guard}
	if err := watch.look(ctx); err != nil {
		return nil, err
	}
	s.running.Go(func() {
		watch.run(s.life, s.log)
		network.Close()
	})
	s.start(&socket{Listener: network.Listener(s.sockets.fleet)}, network.Accept(s.door))
	return &peer.Router{Network: network, Host: member.Host, Log: s.log}, nil
}

// listenerWatch tells a guard where the fleet's hosts listen. Without the database, what it last read stands.
type listenerWatch struct {
	db    *store.Store
	guard *egress.Guard

	seen  store.Turnover
	hosts int
}

func (w *listenerWatch) look(ctx context.Context) error {
	now, err := w.db.HostTurnover(ctx)
	if err != nil || now == w.seen {
		return err
	}
	hosts, err := w.db.AllHosts(ctx)
	if err != nil {
		return err
	}
	var all []netip.AddrPort
	for _, h := range hosts {
		all = append(all, h.Listeners...)
	}
	w.guard.SetFleet(all)
	w.seen, w.hosts = now, len(hosts)
	return nil
}

func (w *listenerWatch) run(life context.Context, log *slog.Logger) {
	for {
		select {
		case <-life.Done():
			return
		case <-time.After(max(lookForHostsEvery, time.Duration(w.hosts)*lookEveryPerHost)):
		}
		if err := w.look(life); err != nil {
			log.Debug("the other hosts' addresses cannot be read", "cause", err)
		}
	}
}
