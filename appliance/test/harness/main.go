// Package harness runs real appliances, with real VMs, for tests. It needs root
// and what `make test` sets up.
//
//	INGLE_TEST_VMM        qemu (the default) or firecracker
//	INGLE_TEST_TERRAFORM  the CLI to test with; by default terraform or tofu on PATH
//	INGLE_TEST_BIN        what `make build` wrote; by default the checkout's bin
package harness

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// A test program runs three times, one inside the other: to make namespaces, as
// their init, and to test. When the init ends, so does every VM that a failed
// test has left behind.
const (
	envStage    = "INGLE_TEST_STAGE"
	envDir      = "INGLE_TEST_DIR"
	envIsolated = "INGLE_TEST_ISOLATED"
)

// Main runs the tests in a network namespace with no way out, and exits.
func Main(m *testing.M) { os.Exit(run(m, unix.CLONE_NEWNET)) }

// MainOnline is Main for tests whose guests use the host's package mirrors.
func MainOnline(m *testing.M) { os.Exit(run(m, 0)) }

func run(m *testing.M, newNetwork uintptr) int {
	var code int
	var err error
	switch os.Getenv(envStage) {
	case "":
		code, err = isolate(newNetwork)
	case "init":
		code, err = supervise(newNetwork != 0)
	default:
		useTerraform()
		code = m.Run()
		err = finish(code != 0)
	}
	if err != nil {
		log.Printf("harness: %v", err)
		return cmp.Or(code, 1)
	}
	return code
}

func again(stage string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdout, os.Stderr, append(os.Environ(), envStage+"="+stage)
	return cmd
}

func isolate(newNetwork uintptr) (int, error) {
	if os.Geteuid() != 0 {
		return 1, errors.New("these tests start VMs, which needs root; run `make test`")
	}
	// Jails cannot be on /tmp where that is mounted nodev.
	dir, err := os.MkdirTemp(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "ingle-test-")
	if err != nil {
		return 1, err
	}
	runtime.LockOSThread() // Pdeathsig follows the thread
	cmd := again("init")
	cmd.Env = append(cmd.Env, envDir+"="+dir, "TMPDIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | newNetwork, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, unix.SIGINT, unix.SIGTERM, unix.SIGQUIT)
	if err := cmd.Start(); err != nil {
		return 1, errors.Join(err, os.RemoveAll(dir))
	}
	go func() {
		<-interrupted
		_ = cmd.Process.Kill()
	}()
	_ = cmd.Wait() // its exit code says it all
	return cmd.ProcessState.ExitCode() & 0xff, os.RemoveAll(dir)
}

func supervise(ownNetwork bool) (int, error) {
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return 1, fmt.Errorf("mount /proc: %w", err)
	}
	cmd := again("test")
	if ownNetwork {
		if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}); err != nil {
			return 1, err
		}
		cmd.Env = append(cmd.Env, envIsolated+"=1", "HTTP_PROXY=", "HTTPS_PROXY=", "http_proxy=", "https_proxy=")
	}
	if err := cmd.Start(); err != nil {
		return 1, err
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if pid == cmd.Process.Pid {
			return status.ExitStatus() & 0xff, nil
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 1, err
		}
	}
}

// VMM returns the name of the driver under test.
func VMM() string { return cmp.Or(os.Getenv("INGLE_TEST_VMM"), "qemu") }

// Bin returns the path of a file that `make build` wrote.
func Bin(name string) string { return filepath.Join(binDir(), name) }

func binDir() string {
	if dir := os.Getenv("INGLE_TEST_BIN"); dir != "" {
		return dir
	}
	dir, _ := os.Getwd() // on failure the search below ends at once
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(dir, "bin")
}

// Cached returns the path of a file that the set-up has fetched or built.
func Cached(name string) string {
	dir := os.Getenv("INGLE_CACHE")
	if dir == "" {
		cache, _ := os.UserCacheDir() // on failure the file is reported missing
		dir = filepath.Join(cache, "ingle")
	}
	return filepath.Join(dir, name)
}

// scratch returns a new directory that lasts until the tests end.
func scratch(name string) (string, error) { return os.MkdirTemp(os.Getenv(envDir), name) }

// FindTerraform returns the path of the Terraform or OpenTofu CLI.
func FindTerraform() (string, error) {
	for _, name := range []string{os.Getenv("INGLE_TEST_TERRAFORM"), "terraform", "tofu"} {
		if path, err := exec.LookPath(name); err == nil || strings.Contains(name, "/") {
			return path, err
		}
	}
	return "", errors.New("neither terraform nor tofu is on PATH; run `make test`")
}

// Terraform is FindTerraform for a test.
func Terraform(t testing.TB) string {
	t.Helper()
	return Must(FindTerraform())(t)
}

// useTerraform keeps terraform-plugin-testing from downloading a CLI.
func useTerraform() {
	path, _ := FindTerraform() // without one, the path below is reported missing
	env := map[string]string{"TF_ACC_TERRAFORM_PATH": cmp.Or(path, "/terraform-is-not-installed"), "CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": os.DevNull}
	if strings.Contains(filepath.Base(path), "tofu") {
		env["TF_ACC_PROVIDER_HOST"], env["TF_ACC_PROVIDER_NAMESPACE"] = "registry.opentofu.org", "hashicorp"
	}
	for name, value := range env {
		_ = os.Setenv(name, value)
	}
}
