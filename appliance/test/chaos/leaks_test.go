package chaos

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// tidyingTime allows for the recovery that goes on behind a settled state.
const tidyingTime = 20 * time.Second

var homeFiles = []string{"root.img", "guest", "disk.img", "saved", "note.json", "note.draft"}

// awaitNoLeaks checks that the host has what the API lists, no more and no less.
func awaitNoLeaks(t *testing.T, a *harness.Appliance, seen *cgroups) error {
	for deadline := time.Now().Add(tidyingTime); ; time.Sleep(25 * time.Millisecond) {
		if err := leaks(t, a, seen); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func leaks(t *testing.T, a *harness.Appliance, seen *cgroups) error {
	sandboxes, err := a.Client.ListSandboxes(t.Context(), api.SandboxFilter{})
	snapshots, err2 := a.Client.ListSnapshots(t.Context(), "")
	if err != nil || err2 != nil {
		return errors.Join(err, err2)
	}
	want := map[string][]string{"sandboxes": nil, "snapshots": nil, "vms": nil}
	for _, s := range snapshots {
		want["snapshots"] = append(want["snapshots"], s.ID)
	}
	// The tests have a PID namespace of their own, whose init is process 1.
	pids := []int{1, os.Getpid(), a.PID()}
	_, want["vms"] = harness.VMs(t, a.DataDir)
	for _, spare := range want["vms"] {
		pids = append(pids, harness.VMMProcesses(t, spare)...)
	}
	for _, s := range sandboxes {
		want["sandboxes"] = append(want["sandboxes"], s.ID)
		if s.State != running {
			continue
		}
		vmms := harness.VMMProcesses(t, s.ID)
		if want["vms"], pids = append(want["vms"], s.ID), append(pids, vmms...); len(vmms) != 1 {
			err = errors.Join(err, fmt.Errorf("running sandbox %s has the VMMs %v", s.ID, vmms))
		}
	}
	return errors.Join(err, strayFiles(t, a.DataDir, want), strayProcesses(t, pids), seen.strays(seen.note(t, a.DataDir)))
}

func strayFiles(t *testing.T, data string, want map[string][]string) (err error) {
	for dir, ids := range want {
		slices.Sort(ids)
		if got := names(t, data, dir); !slices.Equal(got, ids) {
			err = errors.Join(err, fmt.Errorf("%s/ holds %v, want %v", dir, got, ids))
		}
		if dir == "vms" {
			continue
		}
		for _, id := range ids {
			for _, name := range names(t, data, dir, id) {
				if !slices.Contains(homeFiles, name) {
					err = errors.Join(err, fmt.Errorf("stray file %s/%s/%s", dir, id, name))
				}
			}
		}
	}
	return err
}

func strayProcesses(t *testing.T, want []int) (err error) {
	for _, name := range names(t, "/proc") {
		if pid, notPID := strconv.Atoi(name); notPID == nil && !slices.Contains(want, pid) {
			stat, _ := os.ReadFile(filepath.Join("/proc", name, "stat")) // it may have just ended
			err = errors.Join(err, fmt.Errorf("stray process %d: %.40s", pid, stat))
		}
	}
	return err
}

// cgroups has the name of each that an appliance's VMs may have had, as the host has others' too.
type cgroups struct{ sync.Map }

// note adds and returns those of the VMs that have a directory now. That is a VM's ID, or its jail's.
func (c *cgroups) note(t *testing.T, dataDir string) (current []string) {
	for _, id := range names(t, dataDir, "vms") {
		name := harness.Must(vmm.Dirs(filepath.Join(dataDir, "vms")).CgroupName(id))(t)
		c.Store(name, nil)
		current = append(current, name)
	}
	return current
}

func (c *cgroups) strays(want []string) error {
	unified, err := filepath.Glob("/sys/fs/cgroup/ingle/*")
	split, err2 := filepath.Glob("/sys/fs/cgroup/*/ingle/*")
	for _, path := range append(unified, split...) {
		if _, ours := c.Load(filepath.Base(path)); ours && !slices.Contains(want, filepath.Base(path)) {
			err = errors.Join(err, fmt.Errorf("stray cgroup %s", path))
		}
	}
	return errors.Join(err, err2)
}

// names returns the entries of a directory, in order. One that is missing has none.
func names(t *testing.T, path ...string) []string {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(path...))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	found := make([]string, len(entries))
	for i, entry := range entries {
		found[i] = entry.Name()
	}
	return found
}
