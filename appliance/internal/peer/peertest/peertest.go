// Package peertest runs a fleet's hosts on loopback.
package peertest

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Fleet is some hosts. Its zero value has none.
type Fleet struct{ records sync.Map }

// Host has a listener for other hosts and one for clients.
type Host struct {
	ID            string
	Router        *peer.Router
	Peers, Public *httptest.Server

	fleet *Fleet
}

// Add records a host in db, and serves what handler returns until the test ends.
func (f *Fleet) Add(t testing.TB, db *store.Store, name string, handler func(*Host) http.Handler) *Host {
	t.Helper()
	h := &Host{ID: uuid.NewString(), fleet: f}
	network, err := peer.New(make([]byte, 32), h.ID)
	if err == nil {
		_, err = db.TakeLease(t.Context(), h.ID, name, store.HostReport{}, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	h.Router = &peer.Router{Network: network, Log: slog.New(slog.DiscardHandler), Host: func(_ context.Context, id string) (*store.Host, error) {
		return f.record(id), nil
	}}
	all := network.Mount(handler(h))
	h.Public, h.Peers = httptest.NewServer(all), httptest.NewUnstartedServer(network.Accept(all))
	h.Peers.Listener = network.Listener(h.Peers.Listener)
	h.Peers.Start()
	f.records.Store(h.ID, &store.Host{ID: h.ID, Name: name, Live: true, HostReport: store.HostReport{Address: h.Peers.Listener.Addr().String()}})
	t.Cleanup(func() {
		network.Close()
		h.Public.Close()
		h.Peers.Close()
	})
	return h
}

func (f *Fleet) record(id string) *store.Host {
	record, _ := f.records.Load(id)
	return record.(*store.Host)
}

// Record returns what the other hosts know of this one.
func (h *Host) Record() *store.Host { return h.fleet.record(h.ID) }

// Report changes what the other hosts know of this one.
func (h *Host) Report(change func(*store.Host)) {
	record := *h.Record()
	change(&record)
	h.fleet.records.Store(h.ID, &record)
}

// Take makes a sandbox of the default team this host's.
func (h *Host) Take(ctx context.Context, db *store.Store, sandbox string) error {
	_, err := db.Sandboxes.Update(ctx, store.DefaultTeam, sandbox, func(sb *store.Sandbox) error {
		sb.HostID = h.ID
		return nil
	})
	return err
}
