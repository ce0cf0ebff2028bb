package pgtest

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"
)

// Fault is what a Proxy does to a COMMIT. After each the client's connection is closed.
type Fault int32

// The faults.
const (
	// DropReply lets the server commit.
	DropReply Fault = iota + 1
	// DropRequest closes the server's connection first.
	DropRequest
	// Abandon leaves the server waiting, as a host that is cut off does.
	Abandon
)

// Proxy stands between a store and its database, on loopback.
type Proxy struct {
	// URL is the database's, by way of the proxy.
	URL string
	// Down makes it close each connection that has anything to say.
	Down atomic.Bool
	// Struck gets a value after each fault.
	Struck chan struct{}

	fault     atomic.Int32
	downAfter atomic.Bool

	mu      sync.Mutex
	sockets []syscall.Conn
}

// NewProxy returns a proxy of the database at a URL, until the test ends.
func NewProxy(t testing.TB, database string) *Proxy {
	t.Helper()
	config, err := pgconn.ParseConfig(database)
	if err != nil {
		t.Fatal(err)
	}
	var plain net.ListenConfig
	plain.SetMultipathTCP(false) // which takes no filter
	listener, err := plain.Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	u := url.URL{Scheme: "postgres", User: url.UserPassword(config.User, config.Password), Host: listener.Addr().String(), Path: config.Database, RawQuery: "sslmode=disable"}
	p := &Proxy{URL: u.String(), Struck: make(chan struct{}, 16), sockets: []syscall.Conn{listener.(*net.TCPListener)}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.mu.Lock()
			p.sockets = append(p.sockets, client.(*net.TCPConn))
			p.mu.Unlock()
			go p.relay(client, config)
		}
	}()
	return p
}

// Strike does something to the next COMMIT.
func (p *Proxy) Strike(fault Fault) { p.fault.Store(int32(fault)) }

// StrikeAndGoDown is Strike that sets Down at the same instant.
func (p *Proxy) StrikeAndGoDown(fault Fault) {
	p.downAfter.Store(true)
	p.Strike(fault)
}

// BlackHole makes the proxy drop every packet from now on, as a cut network does.
func (p *Proxy) BlackHole() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	acceptNothing := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	for _, socket := range p.sockets {
		// One that is closed needs no filter.
		if raw, closed := socket.SyscallConn(); closed == nil {
			_ = raw.Control(func(fd uintptr) {
				err = errors.Join(err, unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, acceptNothing))
			})
		}
	}
	return err
}

func (p *Proxy) relay(client net.Conn, config *pgconn.Config) {
	defer client.Close()
	server, err := net.Dial(pgconn.NetworkAddress(config.Host, config.Port))
	if err != nil {
		return
	}
	defer server.Close()
	replied := make(chan struct{})
	go func() {
		_, _ = io.Copy(client, server) // it ends with either connection
		_ = client.Close()
		close(replied)
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if err != nil || p.Down.Load() {
			return
		}
		var fault Fault
		if bytes.HasSuffix(buffer[:n], []byte("COMMIT\x00")) {
			fault = Fault(p.fault.Swap(0))
		}
		if fault != 0 {
			p.Down.Store(p.downAfter.Swap(false))
			_ = client.Close()
			p.Struck <- struct{}{}
		}
		if fault == 0 || fault == DropReply {
			_, _ = server.Write(buffer[:n]) // a failure ends the replies too
		}
		if fault == DropReply || fault == Abandon {
			<-replied
		}
	}
}
