package sandbox

import (
	"context"
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Hosts returns a page of the installation's hosts, which is this one.
func (s *Service) Hosts(ctx context.Context, _ string, page store.Page) (api.Page[api.Host], error) {
	info := s.Host.Driver.Info()
	host := api.Host{ID: s.HostID, VMM: api.VMM{Name: info.Name, Version: info.Version, Emulated: info.Emulated}}
	var nameErr, countErr error
	host.Name, nameErr = os.Hostname()
	host.Sandboxes, countErr = s.Store.CountSandboxes(ctx, s.HostID)
	found := api.Page[api.Host]{Items: []api.Host{}}
	err := errors.Join(nameErr, countErr, s.capacity.describe(&host))
	if host.Name > page.After {
		found.Items = append(found.Items, host)
	}
	return found, err
}

// describe fills in what a host has, and what admission makes of it.
func (c *capacity) describe(host *api.Host) error {
	var system unix.Sysinfo_t
	var disk unix.Statfs_t
	if err := errors.Join(unix.Sysinfo(&system), unix.Statfs(c.dir, &disk)); err != nil {
		return err
	}
	c.mu.Lock()
	taken := c.sum("", everyClaim)
	host.RunningSandboxes = len(c.claims)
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
