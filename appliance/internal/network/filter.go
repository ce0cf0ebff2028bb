package network

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// Where the broker listens. A running VM's filter outlives the appliance that
// installed it, so these cannot change.
var (
	gatewayAddr = netip.MustParseAddr(protocol.GatewayIP)
	brokerTCP   = netip.MustParseAddrPort("127.0.0.1:15001")
	brokerDNS   = netip.AddrPortFrom(gatewayAddr, 53)
)

const icmpPortUnreachable = 3

// installFilter hands the guest's packets to the broker. A redirect whose
// listener is absent does not match, so with the appliance down the packets
// are dropped and the guest's connections wait instead of failing. Other
// UDP is refused, so that a client that tries QUIC falls back to TCP at once.
func installFilter() error {
	conn, err := nftables.New()
	if err != nil {
		return err
	}
	policy := nftables.ChainPolicyDrop
	table := conn.AddTable(&nftables.Table{Name: "ingle", Family: nftables.TableFamilyIPv4})
	chain := conn.AddChain(&nftables.Chain{
		Name: "from_guest", Table: table, Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityMangle, Policy: &policy,
	})

	var (
		tcp       = field(expr.PayloadBaseNetworkHeader, 9, []byte{unix.IPPROTO_TCP})
		udp       = field(expr.PayloadBaseNetworkHeader, 9, []byte{unix.IPPROTO_UDP})
		toGateway = field(expr.PayloadBaseNetworkHeader, 16, gatewayAddr.AsSlice())
		fromAgent = field(expr.PayloadBaseTransportHeader, 0, port(protocol.AgentPort))
		toDNS     = field(expr.PayloadBaseTransportHeader, 2, port(brokerDNS.Port()))
		accept    = []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}}
		drop      = []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}}
		// Before routing, the kernel sends the error from the gateway's address.
		// After it, it would try the packet's destination, which is not its own.
		refuse = []expr.Any{&expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: icmpPortUnreachable}}
	)
	for _, rule := range [][]expr.Any{
		slices.Concat(tcp, toGateway, fromAgent, accept),
		slices.Concat(tcp, redirect(brokerTCP), accept),
		slices.Concat(udp, toGateway, toDNS, redirect(brokerDNS), accept),
		slices.Concat(udp, toGateway, toDNS, drop),
		slices.Concat(udp, refuse),
	} {
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
	}
	return conn.Flush()
}

func field(base expr.PayloadBase, offset uint32, want []byte) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: base, Offset: offset, Len: uint32(len(want))},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: want},
	}
}

func redirect(to netip.AddrPort) []expr.Any {
	return []expr.Any{
		&expr.Immediate{Register: 1, Data: to.Addr().AsSlice()},
		&expr.Immediate{Register: 2, Data: port(to.Port())},
		&expr.TProxy{Family: unix.NFPROTO_IPV4, TableFamily: unix.NFPROTO_IPV4, RegAddr: 1, RegPort: 2},
	}
}

func port(p uint16) []byte { return binary.BigEndian.AppendUint16(nil, p) }
