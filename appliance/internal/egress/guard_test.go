package egress

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// A guard only compares addresses: nothing in this file opens a connection.

func testGuard(t *testing.T, consents ...string) *Guard {
	t.Helper()
	g, err := NewGuard(consents, []uint16{7443})
	if err != nil {
		t.Fatal(err)
	}
	g.ownAddrs = func() ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("10.9.9.9"), netip.MustParseAddr("11.0.0.9")}, nil
	}
	return g
}

func check(g *Guard, addr string, port uint16) error {
	return g.Check("git.corp.test", netip.AddrPortFrom(netip.MustParseAddr(addr), port))
}

func TestNoConsentLiftsForbiddenAddresses(t *testing.T) {
	g := testGuard(t, "git.corp.test", "0.0.0.0/0", "::/0")
	for _, addr := range strings.Fields(`
		127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 169.254.169.254 169.254.170.2 fe80::1 fe80::1%eth0
		224.0.0.1 255.255.255.255 ff02::1 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd00:ec2::254%eth0 fd20:ce::254
		::ffff:127.0.0.1 ::ffff:169.254.169.254 ::ffff:0:127.0.0.1 ::127.0.0.1 64:ff9b::127.0.0.1 64:ff9b::168.63.129.16
		64:ff9b:1::169.254.169.254 2002:7f00:1:: 2002:a9fe:a9fe::1 2001:0:b00:1::80ff:fffe`) {
		if err := check(g, addr, 443); err == nil || !strings.Contains(err.Error(), "no flag") {
			t.Errorf("%s: got %v", addr, err)
		}
	}
	for _, addr := range []string{"10.9.9.9", "11.0.0.9", "::ffff:10.9.9.9", "64:ff9b::11.0.0.9"} {
		if err := check(g, addr, 7443); err == nil || !strings.Contains(err.Error(), "appliance itself") {
			t.Errorf("%s on the appliance's port: got %v", addr, err)
		}
	}
	if g.Check("git.corp.test", netip.AddrPort{}) == nil {
		t.Error("the zero address is allowed")
	}
}

func TestNoConsentReachesTheFleetsListeners(t *testing.T) {
	g := testGuard(t, "git.corp.test", "0.0.0.0/0", "::/0")
	g.SetFleet([]netip.AddrPort{netip.MustParseAddrPort("10.0.0.2:7071"), netip.MustParseAddrPort("[::ffff:11.0.0.2]:7071")})
	for _, addr := range []string{"10.0.0.2", "11.0.0.2", "::ffff:10.0.0.2", "64:ff9b::11.0.0.2"} {
		if err := check(g, addr, 7071); err == nil || !strings.Contains(err.Error(), "a host of the fleet") {
			t.Errorf("%s: got %v", addr, err)
		}
	}
	if err := errors.Join(check(g, "10.0.0.2", 443), check(g, "10.0.0.3", 7071)); err != nil {
		t.Errorf("another port, or another machine: %v", err)
	}
	if g.SetFleet(nil); check(g, "10.0.0.2", 7071) != nil {
		t.Error("the address of a host that has gone is still refused")
	}
}

func TestPrivateAddressesNeedConsent(t *testing.T) {
	for _, addr := range strings.Fields(`
		10.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 192.0.2.1 198.51.100.1 203.0.113.1 198.18.0.1 198.19.0.1 192.0.0.1 240.0.0.1
		fd12::1 fec0::1 2001:db8::1 100::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: 10.9.9.9 11.0.0.9`) {
		err := check(testGuard(t, "other.corp.test", "10.1.0.0/16"), addr, 443)
		if err == nil || !strings.Contains(err.Error(), "--allow-private git.corp.test") {
			t.Errorf("%s without consent: got %v", addr, err)
		}
		network := netip.PrefixFrom(netip.MustParseAddr(addr), netip.MustParseAddr(addr).BitLen()-8).String()
		for _, consent := range []string{" Git.Corp.Test. ", "*.corp.test", addr, network} {
			if err := check(testGuard(t, consent), addr, 443); err != nil {
				t.Errorf("%s with consent to %s: %v", addr, consent, err)
			}
		}
	}
}

func TestPublicAddressesNeedNoConsent(t *testing.T) {
	for _, addr := range strings.Fields("11.0.0.1 172.32.0.1 100.128.0.1 2600::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1") {
		if err := check(testGuard(t), addr, 7443); err != nil {
			t.Errorf("%s: %v", addr, err)
		}
	}
}

func TestGuardRefusesWhenItCannotListInterfaces(t *testing.T) {
	g, broken := testGuard(t), errors.New("broken")
	g.ownAddrs = func() ([]netip.Addr, error) { return nil, broken }
	if err := check(g, "11.0.0.1", 443); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestInterfaceAddrsAreUnmapped(t *testing.T) {
	addrs, err := InterfaceAddrs()
	if err != nil || !slices.Contains(addrs, netip.MustParseAddr("127.0.0.1")) {
		t.Errorf("got %v, %v", addrs, err)
	}
}

func TestNewGuardRefusesMalformedConsent(t *testing.T) {
	for _, consent := range []string{"", "*", "10.0.0.0/33", "https://git.corp.test", "git.corp.test:443"} {
		if _, err := NewGuard([]string{consent}, nil); err == nil || !strings.Contains(err.Error(), "--allow-private") {
			t.Errorf("%q: got %v", consent, err)
		}
	}
}
