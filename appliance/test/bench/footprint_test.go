package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// memoryMiB returns a line of a process's smaps_rollup, such as Pss or Rss.
func memoryMiB(t *testing.T, pid int, kind string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid)))(t)), "\n"+kind+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64))(t) / 1024
}

// cpuMS returns the time for which a process's threads have run.
func cpuMS(t *testing.T, pid int) (total float64) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)))(t) {
		total += must(strconv.ParseFloat(strings.Fields(string(must(os.ReadFile(path))(t)))[0], 64))(t) / 1e6
	}
	return total
}

// within reports samples against a limit, which stands in for the baseline.
func (r Result) within(t *testing.T, samples []float64, limit float64) {
	r.Target = new(1.0)
	r.report(t, samples, []float64{limit})
}

// restart returns how long the appliance takes to serve again. It has then forgotten its builds' garbage.
func (r rig) restart(t *testing.T) float64 {
	r.Stop(t, syscall.SIGTERM)
	return timed(t, func() { r.Launch(t) })
}

func TestVMMemory(t *testing.T) {
	const count = 50
	r := newRig(t)
	f := r.floor(t)
	r.restart(t)
	r.remove(t, must(r.start(t, api.SandboxSpec{}))(t))
	idle := memoryMiB(t, r.PID(), "Pss")

	// Both sides live at once, so each has the same share of the pages that all map.
	var pids [2][count]int
	for i := range count {
		pids[0][i] = harness.VMMProcesses(t, must(r.start(t, api.SandboxSpec{}))(t))[0]
		b := f.running(t)
		defer b.remove(t)
		pids[1][i] = b.vmm.pid()
	}
	// This outlasts a guest's writeback, so that the youngest too has done all that an idle one does.
	time.Sleep(40 * time.Second)
	share := (memoryMiB(t, r.PID(), "Pss") - idle) / count
	_, spares := harness.VMs(t, r.DataDir)
	var spared float64
	for _, id := range spares {
		spared += memoryMiB(t, harness.VMMProcesses(t, id)[0], "Pss") / count
	}
	var ours, bare []float64
	for i := range count {
		ours, bare = append(ours, memoryMiB(t, pids[0][i], "Pss")+share+spared), append(bare, memoryMiB(t, pids[1][i], "Pss"))
	}
	row("memory", "", 1.1).in("MiB").report(t, ours, bare)
	row("appliance_per_sandbox", "", 0).in("MiB").within(t, []float64{share}, 1)
}

func TestHostAtRest(t *testing.T) {
	r := newRig(t)
	var starts, sizes []float64
	for range *runs {
		starts = append(starts, r.restart(t))
		must(r.c.ListSandboxes(t.Context(), api.SandboxFilter{}))(t)
		sizes = append(sizes, memoryMiB(t, r.PID(), "Rss"))
	}
	row("appliance_ready", "", 0).within(t, starts, 1000)
	row("appliance_idle", "", 0).in("MiB").within(t, sizes, 50)
}
