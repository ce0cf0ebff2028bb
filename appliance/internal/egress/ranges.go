package egress

import (
	"net/netip"
	"slices"
)

// addressRange is the networks of one kind. The kind reads on from an address.
type addressRange struct {
	kind     string
	networks []netip.Prefix
}

// forbidden addresses are out of reach whatever the operator consents to.
var forbidden = []addressRange{
	{"a cloud metadata address", networks(
		"169.254.169.254/32",
		"100.100.100.200/32",     // Alibaba
		"168.63.129.16/32",       // Azure
		"192.0.0.192/32",         // Oracle
		"fd00:c1::a9fe:a9fe/128", // Oracle
		"fd00:ec2::/32",          // AWS
		"fd20:ce::254/128",       // Google
		"fd00:a9fe:a9fe::1/128",  // Akamai
		"fd00:42::42/128",        // Scaleway
	)},
	{"a loopback address", networks("127.0.0.0/8", "::1/128")},
	{"an unspecified address", networks("0.0.0.0/8", "::/128")},
	{"a link-local address", networks("169.254.0.0/16", "fe80::/10")},
	{"a multicast or broadcast address", networks("224.0.0.0/4", "255.255.255.255/32", "ff00::/8")},
}

// private addresses need the operator's consent.
var private = []addressRange{
	{"a private address", networks("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fec0::/10")},
	{"a carrier-grade NAT address", networks("100.64.0.0/10")},
	{"a documentation address", networks("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20")},
	{"a benchmarking address", networks("198.18.0.0/15", "2001:2::/48")},
	// An IPv6-only host reaches all of the public IPv4 internet through this
	// prefix, so only the address inside counts.
	{"", networks("64:ff9b::/96")},
	{"a reserved address", networks(
		"192.0.0.0/24", "192.88.99.0/24", "240.0.0.0/4", "2001::/23", "2002::/16",
		"::/3", "4000::/2", "8000::/1", // all of IPv6 outside global unicast
	)},
}

var (
	// NAT64 (well-known and local), IPv4-compatible and IPv4-translated.
	ipv4AtEnd = networks("64:ff9b::/96", "64:ff9b:1::/48", "::/96", "::ffff:0:0:0/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
	teredo    = netip.MustParsePrefix("2001::/32")
)

func networks(cidrs ...string) []netip.Prefix {
	parsed := make([]netip.Prefix, len(cidrs))
	for i, cidr := range cidrs {
		parsed[i] = netip.MustParsePrefix(cidr)
	}
	return parsed
}

func within(networks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(addr) })
}

// kindOf returns the kind of the first range that holds addr, or "".
func kindOf(ranges []addressRange, addr netip.Addr) string {
	for _, r := range ranges {
		if within(r.networks, addr) {
			return r.kind
		}
	}
	return ""
}

// embeddedIPv4 returns the IPv4 address that a translator or a tunnel would
// deliver an IPv6 address's packets to.
func embeddedIPv4(addr netip.Addr) (netip.Addr, bool) {
	b := addr.As16()
	switch {
	case within(ipv4AtEnd, addr):
		return netip.AddrFrom4([4]byte(b[12:])), true
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6])), true
	case teredo.Contains(addr):
		return netip.AddrFrom4([4]byte{^b[12], ^b[13], ^b[14], ^b[15]}), true
	}
	return netip.Addr{}, false
}
