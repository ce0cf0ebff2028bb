package egress

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
)

// Guard decides which addresses the broker may dial, whatever the rules say
// about names. It is safe for concurrent use.
type Guard struct {
	hosts    []Pattern
	networks []netip.Prefix
	ownPorts []uint16
	ownAddrs func() ([]netip.Addr, error)
	// fleet holds a map[netip.AddrPort]bool, once there is one.
	fleet atomic.Value
}

// NewGuard returns a guard. consents are the operator's --allow-private
// values: each a name, "*.domain", an address or a CIDR. ownPorts are the
// ports that the appliance listens on.
func NewGuard(consents []string, ownPorts []uint16) (*Guard, error) {
	g := &Guard{ownPorts: slices.Clone(ownPorts), ownAddrs: InterfaceAddrs}
	for _, text := range consents {
		if network, ok := parseNetwork(strings.TrimSpace(text)); ok {
			g.networks = append(g.networks, network)
			continue
		}
		host, err := ParsePattern("", text)
		if err != nil || host.Name == "" {
			return nil, fmt.Errorf("--allow-private %q: write a name, *.domain, an address, or a CIDR such as 10.0.0.0/8, with no scheme or port", text)
		}
		g.hosts = append(g.hosts, host)
	}
	return g, nil
}

// SetFleet replaces the addresses and ports on which the installation's hosts listen.
func (g *Guard) SetFleet(listeners []netip.AddrPort) {
	set := map[netip.AddrPort]bool{}
	for _, at := range listeners {
		set[netip.AddrPortFrom(at.Addr().Unmap().WithZone(""), at.Port())] = true
	}
	g.fleet.Store(set)
}

func parseNetwork(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		addr = addr.Unmap()
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, false
	}
	if network.Addr().Is4In6() && network.Bits() >= 96 {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network, true
}

// Check returns nil if dest, which host resolved to, may be dialled. host is
// in normal form, or is the address itself. Where consent would lift a refusal, the error names the flag.
func (g *Guard) Check(host string, dest netip.AddrPort) error {
	if !dest.IsValid() {
		return fmt.Errorf("%s resolves to no valid address", host)
	}
	// Interfaces come and go, so they are listed anew each time.
	own, err := g.ownAddrs()
	if err != nil {
		return fmt.Errorf("list the appliance's own addresses: %w", err)
	}
	addr := dest.Addr().Unmap().WithZone("")
	forms := formsOf(addr)
	subject := fmt.Sprintf("%s resolves to %s,", host, addr)
	if host == addr.String() {
		subject = host + " is"
	}

	fleet, _ := g.fleet.Load().(map[netip.AddrPort]bool)
	for _, form := range forms {
		kind := kindOf(forbidden, form)
		if fleet[netip.AddrPortFrom(form, dest.Port())] {
			kind = fmt.Sprintf("where a host of the fleet listens on port %d", dest.Port())
		}
		if slices.Contains(own, form) && slices.Contains(g.ownPorts, dest.Port()) {
			kind = fmt.Sprintf("where the appliance itself listens on port %d", dest.Port())
		}
		if kind != "" {
			return fmt.Errorf("%s %s; no sandbox can reach that, and no flag changes it", subject, kind)
		}
	}
	if g.consents(host, forms) {
		return nil
	}
	for _, form := range forms {
		kind := kindOf(private, form)
		if slices.Contains(own, form) {
			kind = "an address of the appliance's host"
		}
		if kind != "" {
			return fmt.Errorf("%s %s; the operator can allow it by starting the appliance with --allow-private %s", subject, kind, host)
		}
	}
	return nil
}

// formsOf returns an address, and the IPv4 one inside it if there is one.
func formsOf(addr netip.Addr) []netip.Addr {
	addr = addr.Unmap().WithZone("")
	if inner, ok := embeddedIPv4(addr); ok {
		return []netip.Addr{addr, inner}
	}
	return []netip.Addr{addr}
}

func (g *Guard) consents(host string, forms []netip.Addr) bool {
	return slices.ContainsFunc(g.hosts, func(p Pattern) bool { return p.Matches(host) }) ||
		slices.ContainsFunc(g.networks, func(n netip.Prefix) bool { return slices.ContainsFunc(forms, n.Contains) })
}

// InterfaceAddrs returns the addresses of this host.
func InterfaceAddrs() ([]netip.Addr, error) {
	assigned, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	var addrs []netip.Addr
	for _, a := range assigned {
		if network, ok := a.(*net.IPNet); ok {
			if addr, ok := netip.AddrFromSlice(network.IP); ok {
				addrs = append(addrs, addr.Unmap())
			}
		}
	}
	return addrs, nil
}
