package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/rootfs"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/guest/bundle"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const trialTimeout = 2 * time.Minute

// TrialBoot boots a guest with an empty root in a temporary directory under
// parent, and returns how long its agent took to answer. On some hosts
// /dev/kvm opens and yet cannot run a kernel.
func TrialBoot(ctx context.Context, driver, parent string, guest bundle.Bundle) (took time.Duration, err error) {
	dir, err := os.MkdirTemp(parent, ".ingle-trial")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	host := &machine.Host{}
	if host.Driver, _, err = OpenDriver(ctx, driver, dir); err != nil {
		return 0, err
	}
	if host.Guest, err = machine.InstallGuest(filepath.Join(dir, "guest"), guest); err != nil {
		return 0, err
	}
	root, layer, emptyTar := filepath.Join(dir, "root.img"), filepath.Join(dir, "layer.tar"), make([]byte, 1024)
	if err := os.WriteFile(layer, emptyTar, 0o600); err != nil {
		return 0, err
	}
	if err := rootfs.Build(ctx, root, []string{layer}); err != nil {
		return 0, err
	}
	spec := machine.Spec{
		ID: "trial-" + uuid.NewString(), Home: snapshot.Home(filepath.Join(dir, "home")),
		Size: api.Size{VCPU: 1, MemoryMiB: api.MinMemoryMiB, DiskMiB: api.MinDiskMiB},
	}
	if err := spec.Home.Create(ctx, root, host.Guest, spec.Size.DiskMiB); err != nil {
		return 0, err
	}

	start := time.Now()
	m, err := host.Boot(ctx, spec)
	if err == nil {
		defer func() { err = errors.Join(err, m.Stop()) }()
		if err = m.Run(ctx); err == nil {
			_, err = m.Identify(ctx, protocol.Identity{Hostname: "trial"}, trialTimeout)
		}
	}
	if err != nil {
		return 0, fmt.Errorf("a trial guest did not boot: %w", err)
	}
	return time.Since(start), nil
}
