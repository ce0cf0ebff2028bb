package broker

import (
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

const (
	dnsTTL        = 60 // seconds
	maxQueryBytes = 1232
	// A refused name is logged once in this time. One lookup asks for A and
	// AAAA, and often asks again.
	repeatWindow   = 2 * time.Second
	maxRecentNames = 256
)

// nameServer answers one guest's queries, one at a time, and asks nobody.
type nameServer struct {
	session *Session
	logged  map[string]time.Time // when each refused name was last logged
}

func (s *Session) serveDNS() {
	server := nameServer{session: s, logged: map[string]time.Time{}}
	packet := make([]byte, maxQueryBytes)
	for s.arrivals.Wait(s.ctx) == nil {
		n, from, err := s.guest.DNS.ReadFrom(packet)
		if err != nil {
			if s.outlasts(err) {
				continue
			}
			return
		}
		if reply := server.respond(packet[:n]); reply != nil {
			if _, err := s.guest.DNS.WriteTo(reply, from); err != nil {
				s.broker.cfg.Log.Debug("answer a guest's DNS query", "error", err)
			}
		}
	}
}

// respond returns the reply to a packet, or nil if the packet is not a query.
func (n nameServer) respond(packet []byte) []byte {
	var query, reply dns.Msg
	if err := query.Unpack(packet); err != nil || query.Response {
		return nil
	}
	reply.SetReply(&query)
	reply.RecursionAvailable = true
	reply.Compress = true // keeps the answer for the longest name within 512 bytes
	switch {
	case query.Opcode != dns.OpcodeQuery:
		reply.Rcode = dns.RcodeNotImplemented
	case len(query.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	default:
		reply.Answer, reply.Rcode = n.answer(query.Question[0])
	}
	if query.IsEdns0() != nil {
		reply.SetEdns0(maxQueryBytes, false)
	}
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	return packed
}

func (n nameServer) answer(q dns.Question) (_ []dns.RR, rcode int) {
	s := n.session
	name, err := egress.NormalHost(q.Name)
	if err != nil {
		n.log(strings.TrimSuffix(q.Name, "."), refuse(api.CauseHost, "the name %v", err))
		return nil, dns.RcodeNameError
	}
	names, ttl := s.names, uint32(dnsTTL)
	if r := refusalOf(s.currentGrants().Access.Name(name)); r != nil && name != InternalHost {
		n.log(name, r)
		// No program shows why a name did not resolve, so the name gets an
		// address at which it is told. These names are only ever probes.
		if !strings.Contains(name, ".") || strings.HasSuffix(name, ".arpa") || strings.HasSuffix(name, ".invalid") {
			return nil, dns.RcodeNameError
		}
		names, ttl = s.refusedNames, 0
	}
	if q.Qtype != dns.TypeA || q.Qclass != dns.ClassINET {
		return nil, dns.RcodeSuccess
	}
	addr := gateway
	if name != InternalHost {
		if addr, err = names.address(name); err != nil {
			s.broker.cfg.Log.Error("save a guest's address for a name", "name", name, "error", err)
			n.log(name, refuse(api.CauseUpstream, "the appliance could not save an address for the name; its own log says why"))
			return nil, dns.RcodeServerFailure
		}
	}
	header := dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: ttl}
	return []dns.RR{&dns.A{Hdr: header, A: addr.AsSlice()}}, dns.RcodeSuccess
}

func (n nameServer) log(name string, r *refusal) {
	now := time.Now()
	if last, ok := n.logged[name]; ok && now.Sub(last) < repeatWindow {
		return
	}
	if len(n.logged) >= maxRecentNames {
		clear(n.logged)
	}
	n.logged[name] = now
	n.session.record(api.NetworkEvent{Time: now.UTC(), Kind: api.NetworkDNS, Decision: r.Decision, Host: name})
}
