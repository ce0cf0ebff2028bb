package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// A report names up to maxRoots root images, each by the start of its digest.
	maxRoots, rootChars = 32, 8
	// Having a sandbox's root image, or all of its files, is worth this share of a host's room.
	rootWorth, filesWorth = 0.2, 0.5
)

// Need is what a sandbox asks of a host.
type Need struct {
	// Size is zero for one that is not to run now.
	Size   api.Size
	Labels map[string]string
	// Memory is what saved its memory, or is zero if that does not matter.
	Memory store.VMM
	// Root is its root image's digest, and Holder a host that has its files.
	Root, Holder string
	// Only and Except each name a host, if they are not empty.
	Only, Except string
}

// promise is a sandbox that has been sent to a host, and may not be in its report yet.
type promise struct {
	host  string
	size  api.Size
	until time.Time
}

// Roots shortens the digests of root images for a report, which has room for the first few.
func Roots(digests []string) (short []string) {
	for _, digest := range digests[:min(len(digests), maxRoots)] {
		short = append(short, digest[:min(len(digest), rootChars)])
	}
	return short
}

func hasLabels(h store.HostReport, labels map[string]string) bool {
	for name, value := range labels {
		if h.Labels[name] != value {
			return false
		}
	}
	return true
}

// restores reports whether a VMM can be trusted with saved memory. One that is
// older than the VMM that saved it cannot.
func restores(on, saved store.VMM) bool {
	return saved == store.VMM{} || on.Name == saved.Name && on.CPU == saved.CPU && semver.Compare(release(on), release(saved)) >= 0
}

func release(v store.VMM) string { return semver.MajorMinor("v" + strings.TrimPrefix(v.Version, "v")) }

// Fits reports whether a host had room when it last said. Its own admission has the last word.
func (n Need) Fits(h *store.Host) bool {
	within := func(c api.Capacity, more int) bool { return c.Limit == nil || c.Used+int64(more) <= *c.Limit }
	return n.Size == api.Size{} || within(h.VCPU, n.Size.VCPU) && within(h.MemoryMiB, n.Size.MemoryMiB) && within(h.DiskMiB, n.Size.MemoryMiB)
}

// score is the share of its scarcest resource that a host would have left, plus the worth of what it need not fetch.
func (n Need) score(h *store.Host) float64 {
	left := func(c api.Capacity, more int) float64 {
		limit := cmp.Or(c.Limit, &c.Total)
		return 1 - float64(c.Used+int64(more))/float64(max(*limit, 1))
	}
	score := min(left(h.VCPU, n.Size.VCPU), left(h.MemoryMiB, n.Size.MemoryMiB))
	if n.Size == (api.Size{}) {
		score = left(h.DiskMiB, 0)
	}
	if h.ID == n.Holder {
		return score + filesWorth
	}
	if n.Root != "" && slices.Contains(h.Roots, Roots([]string{n.Root})[0]) {
		return score + rootWorth
	}
	return score
}

// Place returns the hosts that could have a sandbox, those that it fits first
// and the best of those first. It counts the sandbox against that one.
func (m *Member) Place(ctx context.Context, need Need) ([]*store.Host, error) {
	all, err := m.everyHost(ctx)
	if err != nil {
		return nil, err
	}
	m.known.mu.Lock()
	defer m.known.mu.Unlock()
	m.known.promises = slices.DeleteFunc(m.known.promises, func(p promise) bool { return time.Now().After(p.until) })
	for _, p := range m.known.promises {
		if i := slices.IndexFunc(all, func(h *store.Host) bool { return h.ID == p.host }); i >= 0 {
			all[i].VCPU.Used += int64(p.size.VCPU)
			all[i].MemoryMiB.Used += int64(p.size.MemoryMiB)
		}
	}
	hosts, err := need.rank(all)
	if err == nil && hosts[0].ID != m.ID() && need.Size != (api.Size{}) && need.Fits(hosts[0]) {
		m.known.promises = append(m.known.promises, promise{hosts[0].ID, need.Size, time.Now().Add(m.beat() + freshFor)})
	}
	return hosts, err
}

// everyHost returns copies, in which this host is as it is now.
func (m *Member) everyHost(ctx context.Context) ([]*store.Host, error) {
	all := []*store.Host{m.self()}
	if !m.Shared() {
		return all, nil
	}
	read, err := m.known.read(ctx, "", m.config.Store.AllHosts)
	for _, h := range read {
		if h.ID != m.ID() {
			all = append(all, new(*h))
		}
	}
	return all, err
}

// CheckLabels refuses labels that no host has, whether or not it takes sandboxes now.
func (m *Member) CheckLabels(ctx context.Context, labels map[string]string) error {
	if m.Has(labels) {
		return nil
	}
	all, err := m.everyHost(ctx)
	if err != nil {
		return err
	}
	return Need{Labels: labels}.checkLabels(all)
}

func (n Need) checkLabels(hosts []*store.Host) error {
	if slices.ContainsFunc(hosts, func(h *store.Host) bool { return hasLabels(h.HostReport, n.Labels) }) {
		return nil
	}
	return api.Invalid("host_labels", "no host has %s; see `ingle host list` for their labels, which --host-label sets", n.labels())
}

func (n Need) labels() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(n.Labels)) {
		pairs = append(pairs, name+"="+n.Labels[name])
	}
	return strings.Join(pairs, ", ")
}

func (n Need) rank(hosts []*store.Host) ([]*store.Host, error) {
	if err := n.checkLabels(hosts); err != nil {
		return nil, err
	}
	for _, rule := range []struct {
		holds func(*store.Host) bool
		lack  string
	}{
		{func(h *store.Host) bool { return h.Serves() && !h.Draining && h.ID != n.Except }, "every host that it could go to is lost, stopped or draining"},
		{func(h *store.Host) bool { return hasLabels(h.HostReport, n.Labels) }, "no host that takes sandboxes has " + n.labels()},
		{func(h *store.Host) bool { return n.Only == "" || h.ID == n.Only }, "its source is on one host alone, which is lost, stopped or draining, or lacks its labels"},
		{func(h *store.Host) bool { return restores(h.VMM, n.Memory) }, fmt.Sprintf(
			"its memory needs %s %s or later on CPU %q, and no host that it could go to has that", n.Memory.Name, n.Memory.Version, n.Memory.CPU)},
	} {
		if hosts = slices.DeleteFunc(hosts, func(h *store.Host) bool { return !rule.holds(h) }); len(hosts) == 0 {
			return nil, api.Errorf(api.CodeNoCapacity, "no host can take the sandbox: %s; see `ingle host list`", rule.lack)
		}
	}
	slices.SortStableFunc(hosts, func(a, b *store.Host) int {
		if fits := n.Fits(a); fits != n.Fits(b) {
			return map[bool]int{true: -1, false: 1}[fits]
		}
		return cmp.Compare(n.score(b), n.score(a))
	})
	return hosts, nil
}
