package storetest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Host is a host with a long lease, whose way to the database can be cut.
type Host struct {
	*store.Store
	ID string

	mu         sync.Mutex
	cut, armed bool
	conns      []net.Conn
}

// NewHost joins the database at a URL through a relay, until the test ends.
func NewHost(t testing.TB, database string) *Host {
	t.Helper()
	config, err := pgconn.ParseConfig(database)
	if err != nil {
		t.Fatal(err)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	h := &Host{ID: uuid.NewString()}
	t.Cleanup(func() { _ = l.Close(); h.Cut() })
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			go h.relay(client, network, address)
		}
	}()
	relayed := url.URL{Scheme: "postgres", User: url.UserPassword(config.User, config.Password), Host: l.Addr().String(), Path: config.Database, RawQuery: "sslmode=disable"}
	h.Store = Join(t, relayed.String())
	if _, err := h.TakeLease(t.Context(), h.ID, h.ID, store.HostReport{}, time.Hour); err != nil {
		t.Fatal(err)
	}
	return h
}

func (h *Host) relay(client net.Conn, network, address string) {
	defer client.Close()
	h.mu.Lock()
	cut := h.cut
	h.conns = append(h.conns, client)
	h.mu.Unlock()
	if cut {
		return
	}
	server, err := net.Dial(network, address)
	if err != nil {
		return
	}
	defer server.Close()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		_, _ = io.Copy(client, server) // either end's failure is the connection's end
	}()
	for buf := make([]byte, 32<<10); ; {
		n, err := client.Read(buf)
		h.mu.Lock()
		last := h.armed && bytes.HasSuffix(buf[:n], []byte("COMMIT\x00"))
		h.mu.Unlock()
		if last {
			h.Cut()
		}
		if _, failure := server.Write(buf[:n]); last {
			<-answered
			return
		} else if err != nil || failure != nil {
			return
		}
	}
}

// Cut ends the host's connections, and each new one until Heal.
func (h *Host) Cut() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, conn := range h.conns {
		_ = conn.Close() // it may have ended
	}
	h.cut, h.armed, h.conns = true, false, nil
}

// CutAtCommit is Cut between the host's next commit, which goes through, and the answer to it.
func (h *Host) CutAtCommit() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.armed = true
}

// Heal undoes Cut.
func (h *Host) Heal() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cut = false
}

// AddSandbox returns the record of a new sandbox of the host, in the default team.
func (h *Host) AddSandbox(t testing.TB) *store.Sandbox {
	t.Helper()
	if err := h.ReplaceFirstKey(t.Context(), h.ID+uuid.NewString()[:8]); err != nil {
		t.Fatal(err)
	}
	owners, err := h.Principals.All(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	sb := &store.Sandbox{Object: store.NewObject(store.DefaultTeam, "box-"+uuid.NewString()[:8]), Owned: store.Owned{OwnerID: owners[0].ID}, HostID: h.ID}
	if err := h.Sandboxes.Insert(t.Context(), sb, store.Claim{}); err != nil {
		t.Fatal(err)
	}
	return sb
}

// Await waits until something holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for " + what)
		}
	}
}
