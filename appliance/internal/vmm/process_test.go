package vmm

import (
	"errors"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAProcessIsDeadAsSoonAsItHasEnded(t *testing.T) {
	// So that the test mostly runs before the goroutine that watches.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for range 20 {
		cmd := exec.CommandContext(t.Context(), "sleep", "60")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		p, err := watch(Record{PID: cmd.Process.Pid})
		if err != nil || !p.Alive() {
			t.Fatalf("a running process is not alive: %v", err)
		}
		p.Doom()
		// This ends in another error if the watcher has reaped it.
		for errors.Is(unix.Waitid(unix.P_PID, p.PID, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			continue
		}
		if p.Alive() {
			t.Fatal("a process that has ended is alive")
		}
		<-p.Exited()
		p.Close()
	}
}
