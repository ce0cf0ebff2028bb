package acceptance_test

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// `make test` leaves out TestScale, and `make test-scale` runs it.
func TestScale(t *testing.T) {
	var host unix.Sysinfo_t
	if err := unix.Sysinfo(&host); err != nil {
		t.Fatal(err)
	}
	sandboxesThatFit := float64(host.Totalram*uint64(host.Unit)>>20) / float64(harness.TinySize.MemoryMiB)

	for _, c := range []struct {
		name  string
		room  int
		state api.SandboxState
	}{
		{"50 paused sandboxes with room for 10 to run", 10, api.SandboxPaused},
		{"50 running sandboxes", 50, api.SandboxRunning},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := harness.Start(t, "--memory-overcommit", fmt.Sprint((float64(c.room)+0.5)/sandboxesThatFit), "--cpu-overcommit", "0", "--pause-reserve", "0")
			p := newProject(t, a).declare(`
				resource "ingle_sandbox" "test" {
				  count         = 50
				  name          = "scale-${count.index}"
				  template      = %q
				  setup_script  = "echo ${count.index} >/workspace/index"
				  desired_state = %q
				}`, a.Tiny(t), c.state)
			timed := func(what string, command func(...string) outcome, changes int) {
				t.Helper()
				started := time.Now()
				if got := len(command("-parallelism=20").actions); got != changes {
					t.Fatalf("the %s has %d changes, want %d", what, got, changes)
				}
				t.Logf("the %s took %.1f s", what, time.Since(started).Seconds())
			}

			stop := watchRunning(t, a)
			timed("apply", p.apply, 50)
			most := stop()
			if t.Logf("at most %d ran at once", most); most > c.room {
				t.Errorf("there is room for only %d", c.room)
			}
			if ready := countSandboxes(t, a, func(sb api.Sandbox) bool {
				return sb.State == c.state && sb.Preparation != nil && sb.Preparation.State == api.PreparationReady
			}); ready != 50 {
				t.Errorf("%d sandboxes are prepared and %s", ready, c.state)
			}
			timed("plan", p.plan, 0)
			if got := a.Sh(t, "scale-49", "cat /workspace/index"); got != "49" {
				t.Errorf("the last sandbox has the index %q", got)
			}
			timed("destroy", p.destroy, 50)
			if left := countSandboxes(t, a, func(api.Sandbox) bool { return true }); left > 0 {
				t.Errorf("%d sandboxes outlived destroy", left)
			}
		})
	}
}

func countSandboxes(t *testing.T, a *harness.Appliance, counts func(api.Sandbox) bool) (n int) {
	t.Helper()
	for _, sb := range must(a.Client.ListSandboxes(t.Context(), api.SandboxFilter{}))(t) {
		if counts(sb) {
			n++
		}
	}
	return n
}

// watchRunning samples how many sandboxes the host has admitted. stop returns the most.
func watchRunning(t *testing.T, a *harness.Appliance) (stop func() int) {
	most := make(chan int)
	go func() {
		seen := 0
		for tick := time.Tick(500 * time.Millisecond); ; {
			select {
			case most <- seen:
				return
			case <-t.Context().Done():
				return
			case <-tick:
				if hosts, err := a.Client.ListHosts(t.Context()); err == nil {
					seen = max(seen, hosts[0].RunningSandboxes)
				}
			}
		}
	}()
	return func() int { return <-most }
}
