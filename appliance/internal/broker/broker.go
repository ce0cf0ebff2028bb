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
	"strings"
	"time"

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
	// Resolve and Dial default to the network of the process.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, dest netip.AddrPort) (net.Conn, error)
	Log     *slog.Logger
}

// limits keep one guest from exhausting the appliance. Counts are per session.
type limits struct {
	connections int // open from the guest
	requests    int // being forwarded
	upstreams   int // open to upstreams or being dialled
	names       int // with a synthetic address

	handshake time.Duration // for a guest's first bytes, a TLS handshake, or a request's header
	silence   time.Duration // until a guest is taken to be waiting for the server to speak
	idle      time.Duration // between requests on a kept-alive connection
	dial      time.Duration // to resolve and connect
	attempt   time.Duration // to connect to one address when there are more to try
	lingering time.Duration // until something still open is logged without waiting for its end
}

var defaultLimits = limits{
	connections: 512,
	requests:    512,
	upstreams:   1024,
	names:       4096,

	handshake: 30 * time.Second,
	silence:   3 * time.Second,
	idle:      5 * time.Minute,
	dial:      30 * time.Second,
	attempt:   5 * time.Second,
	lingering: 2 * time.Second,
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

func resolveSystem(ctx context.Context, host string) ([]netip.Addr, error) {
	// The final dot keeps the host's search domains from turning an allowed
	// name into another. A name of one label has no meaning without them.
	if strings.Contains(host, ".") {
		host += "."
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

func dialSystem(ctx context.Context, dest netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", dest.String())
}
