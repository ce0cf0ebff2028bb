package contract

import (
	"log/slog"
	"sync"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestAVMTakesASpareIfThatLives(t *testing.T) {
	r := *setUp(t)
	r.host = r.newHost(t)
	if _, ok := r.host.Driver.(vmm.Preparer); !ok {
		t.Skipf("%s cannot be started before its guest is known", harness.VMM())
	}
	stop := sync.OnceFunc(r.host.KeepSpares(slog.Default()))
	defer stop()
	awaitSpare := func() (id string, pid int) {
		harness.Eventually(t, "there is a spare", func() bool { return r.host.Spares() == 1 })
		_, spares := harness.VMs(t, r.dir)
		harness.Equal(t, "the number of spares", len(spares), 1)
		return spares[0], harness.VMMProcesses(t, spares[0])[0]
	}
	check(t, r.restore(t, r.clone(t)).Stop())

	_, pid := awaitSpare()
	home := r.clone(t)
	m := r.restore(t, home)
	harness.Equal(t, "the VMM", m.Process().PID, pid)
	expect(t, m, "cat /run/memory", "booted")
	save(t, m, home)

	dead, pid := awaitSpare()
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	harness.Eventually(t, "the spare ends", func() bool { return len(harness.VMMProcesses(t, dead)) == 0 })
	expect(t, r.restore(t, home), "cat /run/memory", "booted")

	unused, _ := awaitSpare()
	stop()
	for _, id := range []string{dead, unused} {
		if traces := (harness.Footprint{ID: id[len(vmm.SparePrefix):]}).Traces(t, r.vms()); len(traces) > 0 {
			t.Errorf("left behind: %q", traces)
		}
	}
}
