package network

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const patience = 30 * time.Second

var guestAddr = netip.MustParseAddr(protocol.GuestIP)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// wire is the guest's end of the tap in a real namespace.
type wire struct {
	*testing.T
	namespace *Namespace
	tap       *os.File
}

func newWire(t *testing.T) wire {
	w := wire{T: t, namespace: must(New(0))}
	t.Cleanup(func() { _ = w.namespace.Close() })
	err := w.namespace.Do(func() error {
		fd := must(unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0))
		request := must(unix.NewIfreq(TapName))
		request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
		err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
		w.tap = os.NewFile(uintptr(fd), TapName)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.tap.Close() })
	// The kernel starts the tap's queue a moment after it is opened.
	// Once a probe is answered, wait for the answers to any earlier ones.
	answered := false
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if !answered {
			w.send(guestAddr, "192.0.2.1:9")
		}
		if w.receive(50*time.Millisecond) != nil {
			answered = true
		} else if answered {
			return w
		}
	}
	t.Fatal("no UDP is answered")
	return w
}

// send writes a UDP datagram, and returns it from its IP header on.
func (w wire) send(from netip.Addr, destination string) []byte {
	to := netip.MustParseAddrPort(destination)
	udp := slices.Concat(port(40000), port(to.Port()), port(8+4), []byte{0, 0}, []byte("data"))
	ip := slices.Concat([]byte{0x45, 0}, port(uint16(20+len(udp))), []byte{0, 1, 0, 0, 64, unix.IPPROTO_UDP, 0, 0}, from.AsSlice(), to.Addr().AsSlice())
	var sum uint32
	for word := range slices.Chunk(ip, 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
	}
	binary.BigEndian.PutUint16(ip[10:], ^uint16(sum+sum>>16))
	ethernet := slices.Concat([]byte(must(net.ParseMAC(protocol.GatewayMAC))), must(net.ParseMAC(protocol.GuestMAC)), port(unix.ETH_P_IP))
	must(w.tap.Write(slices.Concat(ethernet, ip, udp)))
	return slices.Concat(ip, udp)
}

// receive returns the next packet from its IP header on, or nil if none comes.
func (w wire) receive(wait time.Duration) []byte {
	if err := w.tap.SetReadDeadline(time.Now().Add(wait)); err != nil {
		w.Fatal(err)
	}
	frame := make([]byte, 2048)
	n, err := w.tap.Read(frame)
	if err != nil {
		return nil
	}
	return frame[14:n]
}

// refuses checks that the next packet to reach the guest refuses a datagram to
// destination. So it also shows that nothing sent before it was answered.
func (w wire) refuses(destination string) {
	w.Helper()
	sent, got := w.send(guestAddr, destination), w.receive(patience)
	if len(got) < 28 || got[9] != unix.IPPROTO_ICMP || !bytes.Equal(got[12:20], slices.Concat(gatewayAddr.AsSlice(), guestAddr.AsSlice())) ||
		got[20] != 3 || got[21] != icmpPortUnreachable || !bytes.Equal(got[28:], sent) {
		w.Fatalf("UDP to %s: got % x, want port unreachable from the gateway, quoting % x", destination, got, sent)
	}
}

func TestOtherUDPIsRefusedEveryTime(t *testing.T) {
	w := newWire(t)
	// More than the kernel's default limits allow, for a peer and for a host.
	for range 500 {
		for _, to := range []string{"203.0.113.7:443", "198.19.0.5:443", "203.0.113.7:53", "10.0.0.1:123", protocol.GatewayIP + ":443", brokerTCP.String()} {
			w.refuses(to)
		}
	}
}

func TestDNSWaitsWhileTheApplianceIsDown(t *testing.T) {
	w := newWire(t)
	w.send(guestAddr, brokerDNS.String())
	w.refuses("203.0.113.7:443")

	tcp, dns, err := w.namespace.ListenBroker(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer tcp.Close()
	w.send(guestAddr, brokerDNS.String())
	w.refuses("203.0.113.7:53")
	_ = dns.SetReadDeadline(time.Now().Add(patience))
	query := make([]byte, 16)
	if n, _, err := dns.ReadFrom(query); err != nil || string(query[:n]) != "data" {
		t.Fatalf("the broker got %q, %v", query[:n], err)
	}

	if err := dns.Close(); err != nil {
		t.Fatal(err)
	}
	w.send(guestAddr, brokerDNS.String())
	w.refuses("203.0.113.7:443")
}

func TestAForgedSourceGetsNoRefusalAndThereIsNoWayOut(t *testing.T) {
	w := newWire(t)
	for _, from := range []string{"203.0.113.9", "127.0.0.1", protocol.GatewayIP} {
		w.send(netip.MustParseAddr(from), "203.0.113.7:443")
	}
	w.refuses("203.0.113.7:443")

	var links []net.Interface
	err := w.namespace.Do(func() (err error) { links, err = net.Interfaces(); return err })
	for _, link := range links {
		if link.Flags&net.FlagUp != 0 && link.Name != "lo" && link.Name != TapName {
			t.Errorf("the namespace has the link %s", link.Name)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}
