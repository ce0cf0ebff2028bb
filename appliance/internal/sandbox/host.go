package sandbox

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Load says how much of this host is taken, and how far its drain has got. It waits for nothing.
func (s *Service) Load() store.HostLoad {
	load := store.HostLoad{Roots: fleet.Roots(s.Templates.Roots())}
	if err := s.capacity.describe(&load); err != nil {
		load.Message = err.Error()
	} else if drain := s.drain.Load(); drain != nil && s.Fleet.Draining() {
		load.Drained, load.Message = drain.done, drain.message
	}
	return load
}

// describe fills in what a host has, and what admission makes of it.
func (c *capacity) describe(host *store.HostLoad) error {
	var system unix.Sysinfo_t
	var disk unix.Statfs_t
	if err := errors.Join(unix.Sysinfo(&system), unix.Statfs(c.dir, &disk)); err != nil {
		return err
	}
	c.mu.Lock()
	taken := c.sum("", everyClaim)
	host.Running = len(c.claims)
	c.mu.Unlock()

	overcommitted := func(total int64, used int, factor float64) api.Capacity {
		capacity := api.Capacity{Total: total, Used: int64(used)}
		if factor > 0 {
			capacity.Limit = new(int64(factor * float64(total)))
		}
		return capacity
	}
	host.VCPU = overcommitted(int64(runtime.NumCPU()), taken.vcpu, c.CPUOvercommit)
	host.MemoryMiB = overcommitted(int64(system.Totalram*uint64(system.Unit)>>20), taken.memoryMiB, c.MemoryOvercommit)
	total := int64(disk.Blocks) * disk.Bsize >> 20
	host.DiskMiB = api.Capacity{Total: total, Used: total - int64(disk.Bavail)*disk.Bsize>>20}
	if c.PauseReserve > 0 {
		host.DiskMiB.Limit = new(total - int64(c.PauseReserve*float64(taken.memoryMiB+taken.largestMiB)))
	}
	return nil
}
