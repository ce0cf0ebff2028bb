package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/vmm/firecracker"
	"github.com/ingle-sh/ingle/appliance/internal/vmm/qemu"
	"github.com/ingle-sh/ingle/guest/bundle"
)

// The statuses of a Finding.
const (
	OK      = "ok"
	Warning = "warning" // the appliance runs, with less than it could have
	Missing = "missing" // the appliance cannot run
)

// Finding is the result of one check. Detail names the fix where one is needed.
type Finding struct {
	Check  string `json:"check"`
	Status string `json:"status"`
	Detail string `json:"detail"`
}

// Judge returns the finding of a check that ended with err: its status if it
// failed, and its detail if it passed.
func Judge(check, ifFailed, ifPassed string, err error) Finding {
	if err != nil {
		return Finding{check, ifFailed, strings.ReplaceAll(err.Error(), "\n", "; ")}
	}
	return Finding{check, OK, ifPassed}
}

// Examine checks a host, and reports each finding as it is made. It leaves nothing behind.
func Examine(ctx context.Context, setup Setup, report func(Finding)) {
	check := func(name, ifFailed, ifPassed string, err error) bool {
		report(Judge(name, ifFailed, ifPassed, err))
		return err == nil
	}

	ready := check("root", Missing, "running as root", CheckRoot())
	dir := existingParent(setup.DataDir)
	if ready {
		ready = check("network", Missing, "namespaces, taps and TPROXY work", CheckNetwork())
		room, err := describeRoom(dir)
		check("data directory", Warning, room, err)
	}
	ready = check("mke2fs", Missing, "found", CheckMke2fs()) && ready
	guest, err := FindGuest(setup.GuestDir)
	if err == nil {
		err = guest.Verify()
	}
	ready = check("guest", Missing, "kernel "+guest.KernelRelease+" in "+guest.Dir, err) && ready
	_, err = exec.LookPath("mmdebstrap")
	if err != nil {
		err = errors.New("not on PATH, so built-in templates need a container registry; install the package mmdebstrap to build them from a Debian mirror")
	}
	check("mmdebstrap", Warning, "found", err)

	trial := func(driver string) (string, error) {
		if !ready {
			return "not tried", nil
		}
		return describeTrial(ctx, driver, dir, guest)
	}
	if setup.VMM != qemu.Name {
		ifFailed := Warning
		if setup.VMM == firecracker.Name {
			ifFailed = Missing
		}
		programs, err := firecracker.FindPrograms(ctx)
		works := check("firecracker", ifFailed, "version "+programs.Version, err)
		if works && programs.Warning() != "" {
			report(Finding{"firecracker", Warning, programs.Warning()})
		}
		if works = check("kvm", ifFailed, "/dev/kvm opens", firecracker.CheckKVM()) && works; works {
			detail, err := trial(firecracker.Name)
			works = check("firecracker boot", ifFailed, detail, err)
		}
		if works || setup.VMM == firecracker.Name {
			return
		}
	}
	driver, err := qemu.New(ctx, dir)
	if err != nil {
		check("qemu", Missing, "", err)
		return
	}
	report(Finding{"qemu", Warning, "version " + driver.Info().Version + "; emulation is slow and is not a security boundary"})
	detail, err := trial(qemu.Name)
	check("qemu boot", Missing, detail, err)
}

func describeTrial(ctx context.Context, driver, dir string, guest bundle.Bundle) (string, error) {
	took, err := TrialBoot(ctx, driver, dir, guest)
	return fmt.Sprintf("a trial guest answered in %s", took.Round(10*time.Millisecond)), err
}

func existingParent(path string) string {
	path, _ = filepath.Abs(path) // on failure the walk below starts and ends at "."
	for {
		if _, err := os.Stat(path); err == nil || path == filepath.Dir(path) {
			return path
		}
		path = filepath.Dir(path)
	}
}

func describeRoom(dir string) (string, error) {
	const advisedGiB = 10
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return "", err
	}
	free := stat.Bavail * uint64(stat.Bsize) >> 30
	if free < advisedGiB {
		return "", fmt.Errorf("only %d GiB are free under %s; make room for %d or more", free, dir, advisedGiB)
	}
	return fmt.Sprintf("%d GiB free under %s", free, dir), nil
}
