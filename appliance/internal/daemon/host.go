package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/doctor"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/vmm/firecracker"
	"github.com/ingle-sh/ingle/appliance/internal/vmm/qemu"
	"github.com/ingle-sh/ingle/guest/bundle"
)

// prepareHost gives host its guest bundle and driver, and returns what users should be warned of.
func prepareHost(ctx context.Context, host *machine.Host, setup doctor.Setup, log *slog.Logger) (warnings []string, err error) {
	dir := dataDir(setup.DataDir)
	if err := errors.Join(doctor.CheckMke2fs(), doctor.CheckNetwork()); err != nil {
		return nil, err
	}
	source, err := doctor.FindGuest(setup.GuestDir)
	if err != nil {
		return nil, err
	}
	if host.Guest, err = installGuest(dir, source); err != nil {
		return nil, fmt.Errorf("install the guest bundle: %w", err)
	}

	// Saved memory belongs to one VMM, so "auto" decides once and then stays.
	noted, err := os.ReadFile(dir.vmmChoice())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	name := setup.VMM
	if name == doctor.AutoVMM {
		name = strings.TrimSpace(string(noted))
	}
	if name == "" {
		name = firecracker.Name
		if err := tryFirecracker(ctx, dir, host.Guest); err != nil {
			name = qemu.Name
			log.Warn("Firecracker cannot run here", "cause", err)
		}
	}
	host.Driver, warnings, err = doctor.OpenDriver(ctx, name, dir.vms())
	return warnings, errors.Join(err, ctx.Err())
}

// noteVMM makes a VMM the one that "auto" means. It is for a start that can no
// longer be refused.
func (d dataDir) noteVMM(name string) error {
	return atomicfile.Write(d.vmmChoice(), []byte(name+"\n"), 0o644)
}

func tryFirecracker(ctx context.Context, dir dataDir, guest bundle.Bundle) error {
	_, err := doctor.TrialBoot(context.WithoutCancel(ctx), firecracker.Name, string(dir), guest)
	return err
}

// installGuest keeps a bundle where guests can link to it, in place of any
// other: those that use an older one have their own links.
func installGuest(dir dataDir, source bundle.Bundle) (bundle.Bundle, error) {
	entries, err := os.ReadDir(dir.guests())
	for _, entry := range entries {
		if entry.Name() != source.ID() {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir.guests(), entry.Name())))
		}
	}
	if err != nil {
		return bundle.Bundle{}, err
	}
	return machine.InstallGuest(filepath.Join(dir.guests(), source.ID()), source)
}
