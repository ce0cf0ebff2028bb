package grant

import (
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
	"github.com/ingle-sh/ingle/appliance/internal/watch"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newGate(t *testing.T, host *storetest.Host) *Gate {
	g := &Gate{Broker: must(broker.New(broker.Config{CA: must(broker.NewCA()), Guard: must(egress.NewGuard(nil, nil))})), Log: quiet}
	g.Policies, g.Secrets = &egress.Service{Store: host.Store, Changed: g.Changed}, &secret.Service{Store: host.Store}
	g.Watcher = watch.Start(watch.Config{Store: host.Store, HostID: host.ID, Apply: g.Refresh, Log: quiet})
	t.Cleanup(g.Watcher.Close)
	return g
}

// lookUp returns a guest's address for a name, and whether that is one for an allowed name.
func lookUp(server net.PacketConn, name string) (netip.Addr, bool) {
	client := dns.Client{Timeout: 20 * time.Second}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(name+".", dns.TypeA), server.LocalAddr().String())
	answer := must(reply, err).Answer[0].(*dns.A)
	return netip.MustParseAddr(answer.A.String()), answer.Hdr.Ttl > 0
}

func attachGuest(t *testing.T, g *Gate, b Bindings, saveName func(string, netip.Addr) error) (*Link, net.PacketConn) {
	guest := broker.Guest{TCP: must(net.Listen("tcp", "127.0.0.1:0")), DNS: must(net.ListenPacket("udp", "127.0.0.1:0")), SaveName: saveName}
	l := g.attach(b, guest)
	t.Cleanup(l.Close)
	return l, guest.DNS
}

func allowing(host string) api.EgressRules {
	return api.EgressRules{Allow: []api.EgressRule{{Host: host}}}
}

func TestAChangeReachesAnotherHostAndAnOutageDeniesOnlyForAWhile(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	host := storetest.NewHost(t, database)
	must(0, host.CreateInstallation(t.Context(), store.Installation{ID: "i"}))
	here, there := newGate(t, host), newGate(t, storetest.NewHost(t, database))
	link, server := attachGuest(t, here, Bindings{TeamID: store.DefaultTeam}, nil)
	allowed := func(name string) bool { _, ok := lookUp(server, name); return ok }

	must(there.Policies.SetDefault(t.Context(), store.DefaultTeam, allowing("a.test")))
	if !allowed("a.test") {
		t.Fatal("a change was not in force when its call returned")
	}
	for name, change := range map[string]func(){
		"a refresh": func() { here.Refresh(egress.Everyone) },
		"a rebind": func() {
			link.Rebind(Bindings{TeamID: store.DefaultTeam, Policies: []store.PolicyBinding{{ID: host.ID}}, Egress: new(allowing("a.test"))})
		},
	} {
		if host.Cut(); !allowed("a.test") {
			t.Error("an outage alone denied egress")
		}
		if change(); allowed("a.test") {
			t.Errorf("%s that could not be read left egress open", name)
		}
		host.Heal()
		storetest.Await(t, "egress after "+name, func() bool { return allowed("a.test") })
	}
}

func TestNamesOfAnOutageAreStoredAfterIt(t *testing.T) {
	t.Parallel()
	database, ctx := pgtest.URL(t), t.Context()
	host, other := storetest.NewHost(t, database), storetest.NewHost(t, database)
	must(0, host.CreateInstallation(ctx, store.Installation{ID: "i"}))
	stays, leaves := host.AddSandbox(t), host.AddSandbox(t)
	config := NamesConfig{Dir: t.TempDir(), HostID: host.ID, Store: host.Store, Log: quiet}
	names := must(OpenNames(config))
	_, server := attachGuest(t, newGate(t, host), Bindings{TeamID: store.DefaultTeam, Egress: new(allowing("*.test"))}, names.Saver(stays.ID))

	want := map[string]netip.Addr{}
	want["before.test"], _ = lookUp(server, "before.test")
	host.CutAtCommit()
	for _, name := range []string{"doubt.test", "during.test"} {
		want[name], _ = lookUp(server, name)
	}
	shared := netip.MustParseAddr("198.19.0.1")
	must(0, errors.Join(names.Saver(leaves.ID)("old.test", shared), other.SaveDNSName(ctx, leaves.ID, "new.test", shared)))
	must(other.Sandboxes.Update(ctx, leaves.TeamID, leaves.ID, func(r *store.Sandbox) error { r.HostID = other.ID; return nil }))

	names.Close()
	names = must(OpenNames(config))
	defer names.Close()
	host.Heal()
	check := func(what string, got, want map[string]netip.Addr) {
		t.Helper()
		if !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	storetest.Await(t, "the database", func() bool { _, err := names.Read(ctx, stays.ID); return err == nil })
	check("with those pending", must(names.Read(ctx, stays.ID)), want)
	storetest.Await(t, "the names to be stored", func() bool { return len(must(os.ReadDir(config.Dir))) == 0 })
	check("stored", must(other.DNSNames(ctx, stays.ID)), want)
	check("on the new host", must(other.DNSNames(ctx, leaves.ID)), map[string]netip.Addr{"new.test": shared})
	check("left behind", must(names.ReadLeftBehind(ctx, leaves.ID)), map[string]netip.Addr{"old.test": shared})
}
