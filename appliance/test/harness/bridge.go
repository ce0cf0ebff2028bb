package harness

import (
	"errors"
	"net"
	"net/netip"
	"os"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"

	"github.com/ingle-sh/ingle/appliance/internal/network"
)

// The addresses on a fleet's bridge besides its hosts'. The tests have the
// first, which is also the way to the upstream.
var (
	gateway       = netip.MustParseAddr("10.214.0.1")
	DatabaseParty = netip.MustParseAddr("10.214.0.2")
	BucketParty   = netip.MustParseAddr("10.214.0.3")
)

func onBridge(addr netip.Addr) *netlink.Addr {
	return &netlink.Addr{IPNet: &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(24, 32)}}
}

func newBridge() (netlink.Link, error) {
	if os.Getenv(envIsolated) == "" {
		return nil, errors.New("a fleet takes the network namespace of harness.Main")
	}
	server, err := localUpstream()
	if err != nil {
		return nil, err
	}
	// Without an address of its own, a bridge takes that of a port, and changes it as ports come.
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "fleet", HardwareAddr: net.HardwareAddr{2, 0, 0, 0, 0, 1}, TxQLen: -1}}
	return bridge, errors.Join(
		netlink.LinkAdd(bridge), netlink.LinkSetUp(bridge),
		netlink.AddrAdd(bridge, onBridge(gateway)), netlink.AddrAdd(bridge, onBridge(DatabaseParty)), netlink.AddrAdd(bridge, onBridge(BucketParty)),
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0),
		server.Answer(&net.IPNet{IP: gateway.Prev().AsSlice(), Mask: net.CIDRMask(24, 32)}),
	)
}

// plug returns a new namespace that has an address on the bridge.
func plug(bridge netlink.Link, name string, addr netip.Addr) (*network.Namespace, error) {
	ns, err := network.NewEmpty()
	if err != nil {
		return nil, err
	}
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	defer home.Close()
	err = ns.Do(func() error {
		pair := netlink.NewVeth(netlink.NewLinkAttrs())
		pair.Name, pair.PeerName, pair.PeerNamespace = "eth0", name, netlink.NsFd(home.Fd())
		return errors.Join(
			netlink.LinkAdd(pair), netlink.AddrAdd(pair, onBridge(addr)), netlink.LinkSetUp(pair),
			netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}), netlink.RouteAdd(&netlink.Route{Gw: gateway.AsSlice()}),
		)
	})
	if err != nil {
		return nil, err
	}
	port, err := netlink.LinkByName(name)
	if err != nil {
		return nil, err
	}
	return ns, errors.Join(netlink.LinkSetMaster(port, bridge), netlink.LinkSetUp(port))
}

// drop has a namespace silently lose all packets to and from some addresses, and no others.
func drop(ns *network.Namespace, parties []netip.Addr) error {
	return ns.Do(func() error {
		conn, err := nftables.New()
		if err != nil {
			return err
		}
		table := conn.AddTable(&nftables.Table{Name: "partition", Family: nftables.TableFamilyIPv4})
		conn.FlushTable(table)
		const source, destination = 12, 16 // offsets in an IPv4 header
		for name, way := range map[string]struct {
			hook   *nftables.ChainHook
			offset uint32
		}{"from": {nftables.ChainHookInput, source}, "to": {nftables.ChainHookOutput, destination}} {
			chain := conn.AddChain(&nftables.Chain{Name: name, Table: table, Type: nftables.ChainTypeFilter, Hooknum: way.hook, Priority: nftables.ChainPriorityFilter})
			for _, party := range parties {
				conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
					&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: way.offset, Len: 4},
					&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: party.AsSlice()},
					&expr.Verdict{Kind: expr.VerdictDrop},
				}})
			}
		}
		return conn.Flush()
	})
}
