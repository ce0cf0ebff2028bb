package daemon

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestPeersComeInAtTheDoorAndGuestsAreKeptFromThem(t *testing.T) {
	ctx := t.Context()
	db := harness.Must(store.Open(ctx, filepath.Join(t.TempDir(), "db")))(t)
	t.Cleanup(func() { harness.Check(t, db.Close()) })
	s := serving(t, Options{Database: DatabaseOptions{URL: "set"}, Fleet: FleetOptions{Listen: "127.0.0.1:0"}}, nil)
	guard := harness.Must(egress.NewGuard([]string{"192.0.2.0/24"}, nil))(t)
	router := harness.Must(s.servePeers(ctx, &installation{hostID: "a", keyring: keyring.New(keyring.Generate())}, db, nil, guard))(t)
	ask := func(path string) string {
		to := &store.Host{ID: "a", HostReport: store.HostReport{Address: s.sockets.fleet.Addr().String()}}
		resp, err := router.Do(to, harness.Must(http.NewRequestWithContext(ctx, http.MethodGet, path, nil))(t))
		harness.Check(t, err)
		defer resp.Body.Close()
		return fmt.Sprintf("%d %s", resp.StatusCode, harness.Must(io.ReadAll(resp.Body))(t))
	}
	harness.Equal(t, "a ping while it starts", ask("/peer/v1/ping"), "204 ")
	router.Handle("/peer/v1/hello", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	s.open("ours", router.Mount(http.NotFoundHandler()), nil)
	harness.Equal(t, "a host's request", ask("/peer/v1/hello"), "200 hello")
	harness.Contains(t, "a client's", answerTo(t, s.sockets.all[0], "/peer/v1/hello"), "404")

	// The guard only compares addresses, and nothing dials these.
	listeners := harness.Must(s.sockets.listeners(ctx, "192.0.2.7:9"))(t)
	for _, port := range []uint16{9, s.sockets.fleet.port(), s.sockets.all[0].port(), s.sockets.metrics.port()} {
		if !slices.Contains(listeners, netip.AddrPortFrom(netip.MustParseAddr("192.0.2.7"), port)) {
			t.Errorf("port %d is not in %v", port, listeners)
		}
	}
	refused := func() bool { return guard.Check("peer.test", netip.MustParseAddrPort("192.0.2.7:9")) != nil }
	harness.Equal(t, "refused before the host joins", refused(), false)
	harness.Must(db.TakeLease(ctx, absentHost, "b", store.HostReport{Listeners: listeners}, 0))(t)
	harness.Eventually(t, "a new host's listener is refused", refused)

	s.shut()
	harness.Contains(t, "a request while it stops", ask("/peer/v1/hello"), "503", stopping)
	harness.Equal(t, "a ping while it stops", ask("/peer/v1/ping"), "204 ")
}

const absentHost = "00000000-0000-4000-8000-00000000000b"
