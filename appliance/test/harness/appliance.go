package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// Patience bounds every wait. It allows for two layers of emulation on a busy machine.
const Patience = 5 * time.Minute

// Appliance is an `ingle serve` with a data directory of its own.
type Appliance struct {
	Endpoint, APIKey, DataDir, LogFile string
	// Client holds each response to the OpenAPI document.
	Client *client.Client

	// caFile is set for a host of a fleet.
	caFile string
	flags  []string
	cmd    *exec.Cmd
	exited chan struct{}
	tiny   func() (string, error)
}

var shared struct {
	sync.Once
	*Appliance
	err error
}

// Shared returns the appliance that all of a program's tests share.
func Shared(t testing.TB) *Appliance {
	t.Helper()
	shared.Do(func() {
		var dir string
		if dir, shared.err = scratch("appliance"); shared.err == nil {
			shared.Appliance, shared.err = start(dir, nil)
		}
	})
	return Must(shared.Appliance, shared.err)(t)
}

// Start returns a new installation, which ends with the test.
func Start(t testing.TB, flags ...string) *Appliance {
	t.Helper()
	return StartIn(t, Must(scratch("appliance"))(t), flags...)
}

// StartIn is Start in a given directory, which may hold an earlier installation.
func StartIn(t testing.TB, dir string, flags ...string) *Appliance {
	t.Helper()
	a := Must(start(dir, flags))(t)
	t.Cleanup(func() {
		if err := a.close(t.Failed()); err != nil {
			t.Error(err)
		}
	})
	return a
}

func finish(failed bool) error {
	var err error
	if shared.Appliance != nil {
		err = shared.close(failed)
	}
	if sharedFleet.Fleet != nil {
		err = errors.Join(err, sharedFleet.close())
	}
	return errors.Join(err, violations())
}

func start(dir string, flags []string) (*Appliance, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	a, err := newAppliance(dir, address, flags)
	if err != nil {
		return nil, err
	}
	return a, a.launch()
}

func newAppliance(dir, address string, flags []string) (*Appliance, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	upstreamFlags, err := upstreamFlags()
	if err != nil {
		return nil, err
	}
	a := &Appliance{Endpoint: "http://" + address, DataDir: filepath.Join(dir, "data"), LogFile: filepath.Join(dir, "log")}
	a.flags = append([]string{
		"serve", "--config", "", "--data-dir", a.DataDir, "--listen", address, "--vmm", VMM(), "--builtin-dir", Cached("builtin"), "--log-level", "debug",
	}, append(upstreamFlags, flags...)...)
	a.tiny = sync.OnceValues(func() (string, error) { return buildTiny(a.Client, a.Client) })
	return a, nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// spawn has start run a command that becomes the appliance, and waits until that serves.
func (a *Appliance) spawn(cmd *exec.Cmd, start func(*exec.Cmd) error) error {
	log, err := os.OpenFile(a.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	logged := len(a.Log())
	exited := make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := start(cmd); err != nil {
		return fmt.Errorf("%w; run `make build`", err)
	}
	a.cmd, a.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop reads how it ended
		close(exited)
	}()
	for deadline := time.After(Patience); !strings.Contains(a.Log()[logged:], "msg=serving"); {
		select {
		case <-exited:
			return fmt.Errorf("the appliance exited:\n%s", a.logTail())
		case <-deadline:
			return fmt.Errorf("the appliance did not start:\n%s", a.logTail())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

func (a *Appliance) launch() error {
	logged := len(a.Log())
	if err := a.spawn(exec.Command(Bin("ingle"), a.flags...), (*exec.Cmd).Start); err != nil {
		return err
	}
	key, err := os.ReadFile(filepath.Join(a.DataDir, "api-key"))
	if err != nil {
		return err
	}
	a.APIKey = strings.TrimSpace(string(key))
	config := client.Config{Endpoint: a.Endpoint, APIKey: a.APIKey, WrapTransport: Conforming}
	if _, rest, ok := strings.Cut(a.Log()[logged:], "endpoint=https://"); ok {
		_, port, _ := net.SplitHostPort(strings.Fields(rest)[0])
		a.Endpoint = "https://localhost:" + port
		config.Endpoint, config.CAFile = a.Endpoint, filepath.Join(a.DataDir, "ca.pem")
	}
	a.Client, err = client.New(config)
	return err
}

// Log returns all that the appliance has logged.
func (a *Appliance) Log() string {
	log, _ := os.ReadFile(a.LogFile) // empty until it has started
	return string(log)
}

func (a *Appliance) logTail() string {
	var lines []string
	for line := range strings.Lines(a.Log()) {
		if !strings.Contains(line, "level=DEBUG") && (a.caFile == "" || !strings.Contains(line, " status=2")) { // a fleet's tests poll
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-40):], "")
}

// PID returns the ID of the appliance's process.
func (a *Appliance) PID() int { return a.cmd.Process.Pid }

// Stop ends the appliance with a signal and waits for that. Its VMs run on.
func (a *Appliance) Stop(t testing.TB, signal syscall.Signal) {
	t.Helper()
	if err := a.stop(signal); err != nil {
		t.Fatal(err)
	}
}

func (a *Appliance) stop(signal syscall.Signal) error {
	if err := a.cmd.Process.Signal(signal); err != nil {
		return fmt.Errorf("the appliance had ended: %w\n%s", err, a.logTail())
	}
	select {
	case <-a.exited:
	case <-time.After(Patience):
		return fmt.Errorf("the appliance ignored %v:\n%s", signal, a.logTail())
	}
	if signal != syscall.SIGKILL && !a.cmd.ProcessState.Success() {
		return fmt.Errorf("the appliance ended with %v:\n%s", a.cmd.ProcessState, a.logTail())
	}
	return nil
}

// Launch starts a stopped appliance again, with more flags from now on.
func (a *Appliance) Launch(t testing.TB, flags ...string) {
	t.Helper()
	a.flags = append(a.flags, flags...)
	if err := a.launch(); err != nil {
		t.Fatal(err)
	}
}

// close deletes the sandboxes, so that their cgroups go too, and all else.
func (a *Appliance) close(failed bool) error {
	if failed {
		fmt.Fprintf(os.Stderr, "The appliance's log ends:\n%s", a.logTail())
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	sandboxes, err := a.Client.ListSandboxes(ctx, api.SandboxFilter{})
	for _, sb := range sandboxes {
		err = errors.Join(err, a.Client.DeleteSandbox(ctx, sb.ID))
	}
	err = errors.Join(err, a.stop(syscall.SIGTERM))
	return errors.Join(err, a.panicked(), os.RemoveAll(filepath.Dir(a.DataDir)))
}

func (a *Appliance) panicked() error {
	if log := a.Log(); strings.Contains(log, "panic") && !strings.Contains(log, "Kernel panic") || strings.Contains(log, "DATA RACE") {
		return fmt.Errorf("the appliance logged a panic or a race:\n%s", log)
	}
	return nil
}

// CLI returns a command that runs ingle against the appliance.
func (a *Appliance) CLI(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), Bin("ingle"), args...)
	cmd.Env = append(os.Environ(), a.Env()...)
	return cmd
}

// Env returns the variables that point a client at the appliance.
func (a *Appliance) Env() []string {
	return []string{client.EnvEndpoint + "=" + a.Endpoint, client.EnvAPIKey + "=" + a.APIKey, client.EnvCAFile + "=" + a.caFile, "INGLE_CONFIG=" + os.DevNull}
}

// Sh runs a script that must succeed, and returns its output without the
// space around it.
func (a *Appliance) Sh(t testing.TB, sandbox, script string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	process := Must(a.Client.Start(t.Context(), sandbox, api.StreamRequest{Command: api.Command{Command: script}}))(t)
	if exit := Must(process.Wait(&stdout, &stderr))(t); exit.ExitCode != 0 {
		t.Fatalf("%s\nexited with %d:\n%s%s", script, exit.ExitCode, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}

// Sandbox creates a sandbox, of the tiny template unless the spec names
// another, that is deleted when the test ends.
func (a *Appliance) Sandbox(t testing.TB, spec api.SandboxSpec) *api.Sandbox {
	t.Helper()
	if spec.Template+spec.FromImage+spec.FromSandbox+spec.FromSnapshot == "" {
		spec.Template = a.Tiny(t)
	}
	sb := Must(a.Client.CreateSandbox(t.Context(), spec))(t)
	t.Cleanup(func() {
		if err := a.Client.DeleteSandbox(context.Background(), sb.ID); err != nil && !api.HasCode(err, api.CodeNotFound) {
			t.Error(err)
		}
	})
	return Must(a.Client.WaitSandbox(t.Context(), sb.ID, nil))(t)
}

// PutAway pauses a sandbox, and waits until its VMM has gone and its files are merged.
func (a *Appliance) PutAway(t testing.TB, sandbox string) *api.Sandbox {
	t.Helper()
	Must(a.Client.PauseSandbox(t.Context(), sandbox))(t)
	return Must(a.Client.PauseSandbox(t.Context(), sandbox))(t)
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
