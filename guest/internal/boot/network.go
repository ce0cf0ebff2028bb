package boot

import (
	"errors"
	"fmt"
	"net"

	"github.com/vishvananda/netlink"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// Interface is the guest's network interface.
const Interface = "eth0"

func configureNetwork() error {
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return fmt.Errorf("find lo: %w", err)
	}
	eth, err := netlink.LinkByName(Interface)
	if err != nil {
		return fmt.Errorf("find %s: %w", Interface, err)
	}
	gatewayMAC, err := net.ParseMAC(protocol.GatewayMAC)
	if err != nil {
		return err
	}
	gateway := net.ParseIP(protocol.GatewayIP)
	address := &net.IPNet{IP: net.ParseIP(protocol.GuestIP), Mask: net.CIDRMask(protocol.PrefixBits, 32)}
	err = errors.Join(
		netlink.LinkSetUp(lo),
		netlink.AddrAdd(eth, &netlink.Addr{IPNet: address}),
		netlink.LinkSetUp(eth),
		netlink.NeighSet(&netlink.Neigh{LinkIndex: eth.Attrs().Index, State: netlink.NUD_PERMANENT, IP: gateway, HardwareAddr: gatewayMAC}),
		netlink.RouteAdd(&netlink.Route{LinkIndex: eth.Attrs().Index, Gw: gateway}),
	)
	if err != nil {
		return fmt.Errorf("configure %s: %w", Interface, err)
	}
	return nil
}
