package mcp

import (
	"bufio"
	"log/slog"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
	"github.com/ingle-sh/ingle/appliance/internal/peer/peertest"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func TestACancellationFindsItsCallThroughAnyHost(t *testing.T) {
	t.Parallel()
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	check(t, err)
	defer db.Close()
	killed := make(chan struct{}, 1)
	backend := fakeAPI(endless(make(chan struct{}, 1), killed))
	connect, stop := inprocess.Serve(backend)
	defer stop()
	serve := func(h *peertest.Host) http.Handler {
		return Mount(backend, connect, h.Router, "1.2.3", slog.New(slog.DiscardHandler))
	}
	var fleet peertest.Fleet
	a, b, c := fleet.Add(t, db, "a", serve), fleet.Add(t, db, "b", serve), fleet.Add(t, db, "c", serve)

	session := post(t, a.Public.URL+route, theToken, initialize).header.Get(headerSession)
	awaitProgress(t, bufio.NewScanner(post(t, b.Public.URL+route, theToken, runForEver, headerSession, session).body))
	equal(t, "status", post(t, c.Public.URL+route, theToken, cancelIt, headerSession, session).status, http.StatusAccepted)
	receive(t, "the kill", killed)

	a.Peers.Close()
	a.Report(func(h *store.Host) { h.Stopped = true })
	listed := post(t, b.Public.URL+route, theToken, `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`, headerSession, session)
	equal(t, "status once the session's host has stopped", listed.status, http.StatusOK)
}
