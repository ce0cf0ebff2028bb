package network

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// TapName is the name of the tap in every namespace.
const TapName = "tap0"

// localTable is the routing table that delivers every packet to this namespace.
const localTable = 100

// configure sets up the calling thread's namespace.
func configure(tapOwner int) error {
	err := os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// No type of ICMP is rate limited, so no refusal is left out, and a guest
	// cannot use up the host's allowance.
	if err := os.WriteFile("/proc/sys/net/ipv4/icmp_ratemask", []byte("0"), 0); err != nil {
		return err
	}
	if err := installFilter(); err != nil {
		return fmt.Errorf("install the packet filter (needs nf_tables, nft_tproxy and nft_reject_ipv4): %w", err)
	}

	tap := &netlink.Tuntap{
		LinkAttrs: netlink.LinkAttrs{Name: TapName},
		Mode:      netlink.TUNTAP_MODE_TAP,
		Flags:     netlink.TUNTAP_NO_PI | netlink.TUNTAP_VNET_HDR,
		Owner:     uint32(tapOwner),
		Group:     uint32(tapOwner),
	}
	if err := netlink.LinkAdd(tap); err != nil {
		return fmt.Errorf("create the tap (needs /dev/net/tun): %w", err)
	}
	if err := route(tap); err != nil {
		return fmt.Errorf("configure the tap: %w", err)
	}
	return nil
}

func route(tap netlink.Link) error {
	gatewayMAC, err1 := net.ParseMAC(protocol.GatewayMAC)
	guestMAC, err2 := net.ParseMAC(protocol.GuestMAC)
	lo, err3 := netlink.LinkByName("lo")
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	gateway := &net.IPNet{IP: net.ParseIP(protocol.GatewayIP), Mask: net.CIDRMask(protocol.PrefixBits, 32)}
	everywhere := &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)}
	fromTap := netlink.NewRule()
	fromTap.IifName, fromTap.Table = TapName, localTable

	return errors.Join(
		netlink.LinkSetUp(lo),
		netlink.LinkSetHardwareAddr(tap, gatewayMAC),
		netlink.AddrAdd(tap, &netlink.Addr{IPNet: gateway}),
		netlink.LinkSetUp(tap),
		netlink.NeighSet(&netlink.Neigh{
			LinkIndex: tap.Attrs().Index, State: netlink.NUD_PERMANENT, IP: net.ParseIP(protocol.GuestIP), HardwareAddr: guestMAC,
		}),
		netlink.RouteAdd(&netlink.Route{
			LinkIndex: lo.Attrs().Index, Dst: everywhere, Table: localTable, Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST,
		}),
		netlink.RuleAdd(fromTap),
	)
}
