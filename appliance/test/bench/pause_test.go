package bench

import (
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

// work leaves a guest with 32 MiB of changed memory, and 1 MiB that is not yet on its disk.
const work = "dd if=/dev/urandom of=/dev/shm/seed bs=1M count=1 && cp /dev/shm/seed /workspace/file && for i in $(seq 31); do cat /dev/shm/seed; done >/dev/shm/rest"

func (r rig) timePause(t *testing.T, memoryMiB int) float64 {
	id := must(r.start(t, api.SandboxSpec{Size: api.Size{MemoryMiB: memoryMiB}}))(t)
	defer r.remove(t, id)
	r.Sh(t, id, work)
	return timed(t, func() { must(r.c.PauseSandbox(t.Context(), id))(t) })
}

func TestVMPause(t *testing.T) {
	r := newRig(t)
	f := r.floor(t)
	row("pause", "", 1.25).compare(t, func() float64 { return r.timePause(t, 0) }, func() float64 {
		b := f.running(t)
		defer b.remove(t)
		must(b.run(t.Context(), "sh", "-c", work))(t)
		return timed(t, func() { check(t, b.pause(t.Context())) })
	})
}

func TestVMPauseSize(t *testing.T) {
	r := newRig(t)
	row("pause_size", "", 1.5).compare(t, func() float64 { return r.timePause(t, 4096) }, func() float64 { return r.timePause(t, 512) })
}
