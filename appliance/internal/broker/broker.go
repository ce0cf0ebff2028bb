// Package broker is a guest's only way out. It answers the guest's DNS, takes
// its TCP connections, and makes the ones that its rules allow on its behalf,
// swapping stand-ins for secrets on the way.
package broker

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"

	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

// Config is what all of an appliance's sessions share.
type Config struct {
	// CA signs the certificates that guests are shown. It is required.
	CA *CA
	// Guard checks each address just before it is dialled. It is required.
	Guard *egress.Guard
	// Roots verify upstream certificates. Nil means the system's.
	Roots *x509.CertPool
	// Hosts gives names a fixed address in place of a lookup. The guard still applies.
	Hosts map[string]netip.Addr
	// Resolve and Dial default to the network of the process. Dial returns a *net.TCPConn.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, dest netip.AddrPort) (net.Conn, error)
	// Proxy may be nil.
	Proxy *Proxy
	// Quota is the most that any guest may use.
	Quota Quota
	Log   *slog.Logger
}

// Broker serves any number of guests. It is safe for concurrent use.
type Broker struct {
	cfg    Config
	limits limits
}

// New returns a broker. It holds no resources until a guest is attached.
func New(cfg Config) (*Broker, error) {
	if cfg.CA == nil || cfg.Guard == nil {
		return nil, errors.New("a broker needs a CA and a guard")
	}
	hosts := make(map[string]netip.Addr, len(cfg.Hosts))
	for text, addr := range cfg.Hosts {
		name, err := egress.NormalHost(text)
		if err != nil {
			return nil, fmt.Errorf("--upstream-host: the name %q %w", text, err)
		}
		if !addr.IsValid() {
			return nil, fmt.Errorf("--upstream-host: %s has no address", name)
		}
		if other, ok := hosts[name]; ok && other != addr {
			return nil, fmt.Errorf("--upstream-host: %s has two addresses; keep one", name)
		}
		hosts[name] = addr
	}
	cfg.Hosts = hosts
	if cfg.Resolve == nil {
		cfg.Resolve = resolveSystem
	}
	if cfg.Dial == nil {
		cfg.Dial = dialSystem
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	return &Broker{cfg: cfg, limits: defaultLimits}, nil
}
