package systemd

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/vmm/qemu"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// Where QEMU forwards the host's ports from. A certificate has this address only if it is asked for.
const (
	address   = "127.0.0.7"
	shellPort = address + ":2323"
	apiPort   = address + ":7070"
)

const kernelArgs = "root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 net.ifnames=0 mitigations=off tsc=reliable no_timer_check " +
	qemu.AvoidCX16 + " " +
	// QEMU emulates vector instructions more slowly than the plain code that they replace.
	"systemd.setenv=GODEBUG=cpu.avx2=off,cpu.avx=off"

// host is a Debian machine with systemd, on an emulated CPU in which KVM works.
// Its root disk is fresh, and lasts until it is powered off.
type host struct {
	console string
	exited  chan struct{}
	boots   int
}

// launch boots a host with the disks data and cloud of dir, and ends it with the test.
func launch(t *testing.T, dir string) *host {
	t.Helper()
	kernels := harness.Must(filepath.Glob(harness.Cached("kernel/boot/vmlinuz-*")))(t)
	if len(kernels) != 1 {
		t.Fatalf("the cache has the kernels %q; run `make test-systemd`", kernels)
	}
	console := harness.Must(os.CreateTemp(dir, "console"))(t)
	defer console.Close()
	option := strings.NewReplacer(",", ",,").Replace
	args := []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-serial", "stdio",
		"-machine", "q35,sata=off,smbus=off", "-accel", "tcg,tb-size=512", "-cpu", "max", "-m", "2048", "-kernel", kernels[0], "-append", kernelArgs,
		"-nic", fmt.Sprintf("user,model=virtio-net-pci,restrict=on,hostfwd=tcp:%s-:23,hostfwd=tcp:%s-:7070", shellPort, apiPort),
		// The kernel has NVMe built in, and so needs no initrd.
		"-drive", "id=root,if=none,format=raw,snapshot=on,file=" + option(harness.Cached("systemd-root.img")), "-device", "nvme,drive=root,serial=root",
	}
	for _, disk := range []string{"data", "cloud"} {
		args = append(args,
			"-drive", fmt.Sprintf("id=%s,if=none,format=raw,cache=unsafe,discard=unmap,file=%s", disk, option(filepath.Join(dir, disk))),
			"-device", fmt.Sprintf("virtio-blk-pci,drive=%s,serial=%[1]s", disk))
	}
	cmd := exec.Command("qemu-system-x86_64", args...)
	cmd.Stdout, cmd.Stderr = console, console
	harness.Check(t, cmd.Start())
	h := &host{console: console.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the console says why
		close(h.exited)
	}()
	t.Cleanup(func() {
		if t.Failed() {
			journal, _, err := h.try("journalctl --no-pager -o short-monotonic -n 400 | grep -v lab-shell | tail -n 60")
			t.Logf("the console:\n%s\nthe journal (%v):\n%s", h.printed(t), err, journal)
		}
		_ = cmd.Process.Kill() // it may be off already
		<-h.exited
	})
	h.awaitBoot(t)
	return h
}

func (h *host) printed(t *testing.T) string { return string(harness.Must(os.ReadFile(h.console))(t)) }

func (h *host) isOff() bool {
	select {
	case <-h.exited:
		return true
	default:
		return false
	}
}

func (h *host) awaitBoot(t *testing.T) {
	t.Helper()
	h.boots++
	harness.Eventually(t, "the host is up", func() bool { return h.isOff() || strings.Count(h.printed(t), "lab: up") == h.boots })
	if h.isOff() {
		t.Fatal("the host went off while it booted")
	}
}

// The shutdown may end the shell before it answers, so these two wait for the effect.

func (h *host) reboot(t *testing.T) {
	t.Helper()
	_, _, _ = h.try("systemctl reboot")
	h.awaitBoot(t)
}

func (h *host) powerOff(t *testing.T) {
	t.Helper()
	_, _, _ = h.try("systemctl poweroff")
	harness.Eventually(t, "the host is off", h.isOff)
}

// try runs a script as root, and returns its output without the space around it.
func (h *host) try(script string) (output string, status int, err error) {
	conn, err := net.Dial("tcp", shellPort)
	if err != nil {
		return "", 0, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience)) // fails only once closed
	const mark = "\nstatus: "
	if _, err := fmt.Fprintf(conn, "(set -eo pipefail\n%s\n) </dev/null 2>&1; printf '%s%%d' $?; exit\n", script, mark); err != nil {
		return "", 0, err
	}
	all, err := io.ReadAll(conn)
	output, code, _ := strings.Cut(string(all), mark)
	if err == nil {
		status, err = strconv.Atoi(code)
	}
	return strings.TrimSpace(output), status, err
}

// sh is try for a script that must succeed.
func (h *host) sh(t *testing.T, script string) string {
	t.Helper()
	output, status, err := h.try(script)
	if err != nil || status != 0 {
		t.Fatalf("%s\nended with %d (%v):\n%s", script, status, err, output)
	}
	return output
}

// refuses is try for a script that must fail and say why.
func (h *host) refuses(t *testing.T, script, why string) {
	t.Helper()
	output, status, err := h.try(script)
	if err != nil || status == 0 || !strings.Contains(output, why) {
		t.Fatalf("%s\nshould fail with %q, and ended with %d (%v):\n%s", script, why, status, err, output)
	}
}
