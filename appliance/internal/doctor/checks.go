// Package doctor finds out what a host can run, and says how to get what it lacks.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/network"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/appliance/internal/vmm/firecracker"
	"github.com/ingle-sh/ingle/appliance/internal/vmm/qemu"
	"github.com/ingle-sh/ingle/guest/bundle"
)

// AutoVMM asks for Firecracker where it works, and emulation elsewhere.
const AutoVMM = "auto"

const emulationWarning = "VMs are emulated by QEMU, which is slow and is not a security boundary; " +
	"for real work run `ingle doctor`, then start with --vmm firecracker"

// Setup says how an appliance is to run on a host.
type Setup struct {
	DataDir string
	// GuestDir is empty to look beside the program.
	GuestDir string
	VMM      string
}

// CheckRoot checks that the process may make namespaces and jails.
func CheckRoot() error {
	if os.Geteuid() != 0 {
		return errors.New("the appliance makes network namespaces and jails, which needs root; run it with sudo")
	}
	return nil
}

// CheckMke2fs checks that disks can be formatted.
func CheckMke2fs() error {
	if _, err := exec.LookPath("mke2fs"); err != nil {
		return errors.New("mke2fs is not on PATH; install the package e2fsprogs")
	}
	return nil
}

// CheckNetwork makes a guest's network namespace, and lets it go.
func CheckNetwork() error {
	net, err := network.New(0)
	if err != nil {
		return fmt.Errorf("%w; run `modprobe -a tun nf_tables nft_tproxy nft_reject_ipv4`, or in a container add --privileged", err)
	}
	return net.Close()
}

// FindGuest opens the guest bundle in dir or, if that is empty, the one that
// was installed with the program.
func FindGuest(dir string) (bundle.Bundle, error) {
	places := []string{dir}
	if dir == "" {
		program, err := os.Executable()
		if err != nil {
			return bundle.Bundle{}, err
		}
		places = guestPlaces(program)
	}
	return openFirst(places)
}

// guestPlaces returns where a checkout's build and an install keep a program's guest bundle.
func guestPlaces(program string) []string {
	return []string{filepath.Join(program, "../guest"), filepath.Join(program, "../../lib/ingle/guest")}
}

func openFirst(places []string) (bundle.Bundle, error) {
	for _, place := range places {
		// In a shared bin directory, "guest" may be another program.
		if guest, err := bundle.Open(place); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
			return guest, err
		}
	}
	return bundle.Bundle{}, fmt.Errorf("no guest kernel and initrd in %s; install Ingle from its .deb or tarball, run `make build` in a checkout, or name their directory with --guest-dir", strings.Join(places, " or "))
}

// OpenDriver returns the driver with a name, for VMs under dir, and what its
// users should be warned of.
func OpenDriver(ctx context.Context, name, dir string) (vmm.Driver, []string, error) {
	switch name {
	case qemu.Name:
		driver, err := qemu.New(ctx, dir)
		warnings := []string{emulationWarning}
		if err == nil && driver.Unconfined != nil {
			warnings = append(warnings, "VMs are not held to their size: "+driver.Unconfined.Error())
		}
		return driver, warnings, err
	case firecracker.Name:
		programs, err := firecracker.FindPrograms(ctx)
		if err = errors.Join(err, firecracker.CheckKVM(), checkJailDir(dir)); err != nil {
			return nil, nil, err
		}
		var warnings []string
		if warning := programs.Warning(); warning != "" {
			warnings = append(warnings, warning)
		}
		driver, err := firecracker.New(dir, programs)
		return driver, warnings, err
	}
	return nil, nil, fmt.Errorf("--vmm %q is not a VMM; use auto, firecracker or qemu", name)
}

func checkJailDir(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	if stat.Flags&(unix.ST_NODEV|unix.ST_NOEXEC) != 0 {
		return fmt.Errorf("%s is mounted nodev or noexec, and jails hold devices and a program; choose a different --data-dir", dir)
	}
	if err := sparse.CheckHoles(dir); err != nil {
		return fmt.Errorf("%w; put --data-dir on XFS or ext4", err)
	}
	return nil
}
