package divert

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Run runs a command in the proxy's environment, passes signals on to it, and
// returns its exit code as a shell would. The error is from starting it.
func (p *Proxy) Run(cmd *exec.Cmd) (int, error) {
	signals := make(chan os.Signal, 8)
	for _, sig := range passedOn {
		// Catching one that is ignored, as under nohup, would end that for the command too.
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	cmd.Env = p.Env
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its state says it all
		close(ended)
	}()
	for {
		select {
		case sig := <-signals:
			if !reachedBoth(sig) {
				_ = cmd.Process.Signal(sig) // fails if it has just ended
			}
		case <-ended:
			if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}
