package fleet

import (
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

var zen = store.VMM{Name: "firecracker", Version: "1.14.2", CPU: "zen4"}

func host(name string, usedMiB int64, change ...func(*store.Host)) *store.Host {
	h := &store.Host{ID: name, Name: name, Live: true}
	h.VMM, h.VCPU, h.DiskMiB = zen, api.Capacity{Total: 64}, api.Capacity{Total: 100_000}
	h.MemoryMiB = api.Capacity{Total: 10_000, Limit: new(int64(10_000)), Used: usedMiB}
	for _, edit := range change {
		edit(h)
	}
	return h
}

func TestRank(t *testing.T) {
	size := api.Size{VCPU: 1, MemoryMiB: 1000}
	gpu := func(h *store.Host) { h.Labels = map[string]string{"gpu": "yes", "zone": "a"} }
	root := func(h *store.Host) { h.Roots = Roots([]string{"0123456789abcdef"}) }
	vmm := func(version, cpu string) func(*store.Host) {
		return func(h *store.Host) { h.VMM.Version, h.VMM.CPU = version, cpu }
	}
	for name, c := range map[string]struct {
		need  Need
		hosts []*store.Host
		want  string
		code  api.Code
	}{
		"the emptiest first":     {need: Need{Size: size}, hosts: []*store.Host{host("a", 5000), host("b", 0), host("c", 2000)}, want: "b c a"},
		"a root outweighs a bit": {need: Need{Size: size, Root: "0123456789abcdef"}, hosts: []*store.Host{host("a", 0), host("b", 1000, root), host("c", 5000, root)}, want: "b a c"},
		"files outweigh more":    {need: Need{Size: size, Holder: "b"}, hosts: []*store.Host{host("a", 0), host("b", 4000)}, want: "b a"},
		"a full holder is last":  {need: Need{Size: size, Holder: "a"}, hosts: []*store.Host{host("a", 9500), host("b", 9000)}, want: "b a"},
		"labels":                 {need: Need{Labels: map[string]string{"gpu": "yes"}}, hosts: []*store.Host{host("a", 0), host("b", 9000, gpu)}, want: "b"},
		"unknown labels":         {need: Need{Labels: map[string]string{"gpu": "no"}}, hosts: []*store.Host{host("b", 0, gpu)}, code: api.CodeInvalid, want: "gpu=no"},
		"labels on a lost host": {
			need: Need{Labels: map[string]string{"gpu": "yes"}}, hosts: []*store.Host{host("a", 0), host("b", 0, gpu, func(h *store.Host) { h.Live = false })},
			code: api.CodeNoCapacity, want: "gpu=yes",
		},
		"only those that serve": {need: Need{Except: "d"}, want: "e", hosts: []*store.Host{
			host("a", 0, func(h *store.Host) { h.Live = false }), host("b", 0, func(h *store.Host) { h.Draining = true }),
			host("c", 0, func(h *store.Host) { h.Stopped = true }), host("d", 0), host("e", 0),
		}},
		"memory needs its CPU and no older VMM": {need: Need{Memory: zen}, want: "c d", hosts: []*store.Host{
			host("a", 0, vmm("1.14.2", "icelake")), host("b", 0, vmm("1.9.0", "zen4")), host("c", 0, vmm("1.14.0", "zen4")), host("d", 0, vmm("1.17.0-dev", "zen4")),
		}},
		"no host for the memory": {need: Need{Memory: zen}, hosts: []*store.Host{host("a", 0, vmm("1.14.2", "icelake"))}, code: api.CodeNoCapacity, want: `CPU "zen4"`},
		"held to its source":     {need: Need{Only: "b", Size: size}, hosts: []*store.Host{host("a", 0), host("b", 9999)}, want: "b"},
	} {
		t.Run(name, func(t *testing.T) {
			ranked, err := c.need.rank(c.hosts)
			if c.code != "" {
				if !api.HasCode(err, c.code) || !strings.Contains(err.Error(), c.want) {
					t.Fatalf("got %v, want %s about %s", err, c.code, c.want)
				}
				return
			}
			var names []string
			for _, h := range ranked {
				names = append(names, h.Name)
			}
			if got := strings.Join(names, " "); err != nil || got != c.want {
				t.Fatalf("got %q and %v, want %q", got, err, c.want)
			}
		})
	}
}
