package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Admission says how much may run on a host. Zero turns a check off.
type Admission struct {
	// MemoryOvercommit and CPUOvercommit are multiples of what the host has.
	MemoryOvercommit, CPUOvercommit float64
	// PauseReserve is the multiple of the running sandboxes' memory that is
	// kept free on the disk, so that they can all be paused.
	PauseReserve float64
}

// capacity holds a claim on the host for each sandbox that runs or is about to.
type capacity struct {
	Admission
	dir string
	// reflinks make a copy cost no room.
	reflinks bool

	mu     sync.Mutex
	claims map[string]claim
	// copying is the size of the copies under way.
	copying int64
}

// claim is what one sandbox has of the host.
type claim struct {
	api.Size
	team   string
	labels map[string]string
	// passing says that it is going to be released without anyone asking.
	passing bool
}

func claimOf(r *store.Sandbox) claim {
	return claim{r.Size, r.TeamID, r.HostLabels, r.PausesItself() || r.State == api.SandboxPausing}
}

// load is the sum of some claims.
type load struct {
	count, vcpu, memoryMiB, largestMiB int
}

func (l load) plus(size api.Size) load {
	return load{l.count + 1, l.vcpu + size.VCPU, l.memoryMiB + size.MemoryMiB, max(l.largestMiB, size.MemoryMiB)}
}

// sum adds up the claims that count, but for one sandbox's. The caller holds c.mu.
func (c *capacity) sum(except string, counts func(claim) bool) (total load) {
	for id, held := range c.claims {
		if id != except && counts(held) {
			total = total.plus(held.Size)
		}
	}
	return total
}

func (c *capacity) any(counts func(claim) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sum("", counts).count > 0
}

func everyClaim(claim) bool { return true }

func isLasting(c claim) bool { return !c.passing }

// markTemporary tells the caller of a refusal that it has only to wait, if the
// same check passes without the work that ends by itself.
func markTemporary(refusal, later error) error {
	if e, ok := errors.AsType[*api.Error](refusal); ok && later == nil {
		e.Temporary = true
	}
	return refusal
}

func temporary(err error) bool {
	e, ok := errors.AsType[*api.Error](err)
	return ok && e.Temporary
}

// admit claims room for a sandbox to run at a size.
func (s *Service) admit(ctx context.Context, r *store.Sandbox, size api.Size) error {
	team, err := s.Store.Team(ctx, r.TeamID)
	if err != nil {
		return err
	}
	asked := claimOf(r)
	asked.Size = size
	return s.capacity.admit(r.ID, asked, team)
}

// admit gives a sandbox a claim, in place of any that it has, if that fits its team and the host.
func (c *capacity) admit(id string, asked claim, team *store.Team) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held, ok := c.claims[id]; !ok || asked.VCPU > held.VCPU || asked.MemoryMiB > held.MemoryMiB {
		check := func(counts func(claim) bool, copying int64) error {
			ours := c.sum(id, func(other claim) bool { return other.team == asked.team && counts(other) })
			return cmp.Or(withinQuota(team, ours.plus(asked.Size), asked.Size, held), c.fits(c.sum(id, counts).plus(asked.Size), copying))
		}
		if err := check(everyClaim, c.copying); err != nil {
			lasting := check(isLasting, 0)
			return markTemporary(cmp.Or(lasting, err), lasting)
		}
	}
	c.claims[id] = asked
	return nil
}

// withinQuota refuses a team's load only for a part that a sandbox asks more of than it held.
func withinQuota(team *store.Team, l load, asked api.Size, held claim) error {
	for _, part := range []struct {
		name, fix    string
		grows        bool
		total, limit int
	}{
		{"running_sandboxes", "pause some", held.team == "", l.count, team.Quota.RunningSandboxes},
		{"vcpu", "pause some, use fewer vCPUs", asked.VCPU > held.VCPU, l.vcpu, team.Quota.VCPU},
		{"memory_mib", "pause some, use less memory", asked.MemoryMiB > held.MemoryMiB, l.memoryMiB, team.Quota.MemoryMiB},
	} {
		if part.grows && part.limit > 0 && part.total > part.limit {
			return team.OverQuota(part.name, part.total, part.limit, part.fix)
		}
	}
	return nil
}

func (c *capacity) fits(l load, copying int64) error {
	var host unix.Sysinfo_t
	if err := unix.Sysinfo(&host); err != nil {
		return err
	}
	hostMiB := float64(host.Totalram * uint64(host.Unit) >> 20)
	if limit := int(c.MemoryOvercommit * hostMiB); c.MemoryOvercommit > 0 && l.memoryMiB > limit {
		return api.Errorf(api.CodeNoCapacity, "the running sandboxes would have %d MiB of memory, and this host allows %d (--memory-overcommit %g); pause some, or use less memory",
			l.memoryMiB, limit, c.MemoryOvercommit)
	}
	if limit := int(c.CPUOvercommit * float64(runtime.NumCPU())); c.CPUOvercommit > 0 && l.vcpu > limit {
		return api.Errorf(api.CodeNoCapacity, "the running sandboxes would have %d vCPUs, and this host allows %d (--cpu-overcommit %g); pause some, or use fewer vCPUs",
			l.vcpu, limit, c.CPUOvercommit)
	}
	return c.room(l, copying)
}

// room checks that extra bytes can be stored and the load still be paused. A
// pause briefly holds the changed pages twice.
func (c *capacity) room(l load, extra int64) error {
	if c.PauseReserve == 0 {
		return nil
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(c.dir, &disk); err != nil {
		return &fs.PathError{Op: "statfs", Path: c.dir, Err: err}
	}
	freeMiB, neededMiB := int64(disk.Bavail)*disk.Bsize>>20, int64(c.PauseReserve*float64(l.memoryMiB+l.largestMiB))+extra>>20
	if freeMiB < neededMiB {
		return api.Errorf(api.CodeNoCapacity, "the host's disk has %d MiB free, and needs %d to be able to pause what runs (--pause-reserve %g); delete sandboxes or snapshots, or add disk",
			freeMiB, neededMiB, c.PauseReserve)
	}
	return nil
}

// checkDisk checks that what runs can still be paused.
func (c *capacity) checkDisk() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.room(c.sum("", everyClaim), 0)
}

// admitCopy claims room for a copy of a home until done, if that fits.
func (c *capacity) admitCopy(src snapshot.Home) (done func(), err error) {
	var bytes int64
	if !c.reflinks {
		bytes = src.StoredBytes()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.room(c.sum("", everyClaim), c.copying+bytes); err != nil {
		return nil, markTemporary(err, c.room(c.sum("", isLasting), bytes))
	}
	c.copying += bytes
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.copying -= bytes
	}, nil
}

// follow brings a sandbox's claim in line with its record.
func (c *capacity) follow(r *store.Sandbox) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r.State {
	case api.SandboxPaused, api.SandboxStopped, api.SandboxFailed, api.SandboxDeleting:
		delete(c.claims, r.ID)
	default:
		c.claims[r.ID] = claimOf(r)
	}
}

func (c *capacity) release(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.claims, id)
}
