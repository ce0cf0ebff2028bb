package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/network"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// bareVMM is a VMM with no jail and no cgroup.
type bareVMM interface {
	// launch starts the process, if that can be done before the guest is known.
	launch(ctx context.Context, b *bare) error
	// start loads a bare guest's source, and lets it run.
	start(ctx context.Context, b *bare) error
	freeze(ctx context.Context) error
	thaw(ctx context.Context) error
	// save durably writes the devices to state, and the changed pages over memory.
	save(ctx context.Context, state, memory string) error
	pid() int
	// explain adds what the VMM and its guest have printed to an error.
	explain(err error) error
	kill() error
}

// source is a saved state that the appliance made, or that a bare guest did.
type source struct {
	home  snapshot.Home
	pins  snapshot.Pins
	saved vmm.Saved
	disk  string
}

func sourceIn(t *testing.T, home snapshot.Home) source {
	return source{home: home, pins: must(home.Manifest())(t).Pins, saved: *home.Saved(), disk: home.Disk()}
}

// floor starts guests with no API, database, jail, broker or checksum.
type floor struct {
	dir    string
	newVMM func() bareVMM
	// shape is what the appliance restores for a sandbox of the tiny template.
	shape source
}

func (r rig) floor(t *testing.T) floor {
	f := floor{dir: must(os.MkdirTemp(filepath.Dir(r.DataDir), "floor"))(t), newVMM: func() bareVMM { return &bareFirecracker{} }}
	if harness.VMM() == "qemu" {
		f.newVMM = bareQEMUs(t, filepath.Join(f.dir, "vms"))
	}
	shapes := must(filepath.Glob(filepath.Join(r.DataDir, "templates", "builds", "*", "shape-*")))(t)
	if len(shapes) != 1 {
		t.Fatalf("the appliance has these shapes: %q", shapes)
	}
	f.shape = sourceIn(t, snapshot.Home(shapes[0]))
	return f
}

// bare is a guest of the floor.
type bare struct {
	from    source
	id, dir string
	net     *network.Namespace
	vmm     bareVMM
	agent   *agent.Client
}

const bareUID = 1_899_999_999

// prepare does what can be done before anyone asks for a guest.
func (f floor) prepare(t *testing.T, from source) *bare {
	b := &bare{from: from, id: uuid.NewString(), net: must(network.New(bareUID))(t), vmm: f.newVMM()}
	b.dir = filepath.Join(f.dir, b.id)
	check(t, os.Mkdir(b.dir, 0o700))
	return b
}

// matchAppliance gives a guest that is to have an identity the appliance's head start too.
func (b *bare) matchAppliance(t *testing.T, identity *protocol.Identity) {
	if identity != nil {
		check(t, b.vmm.launch(t.Context(), b))
	}
}

func (b *bare) disk() string { return filepath.Join(b.dir, "disk.img") }

func clone(dst, src string) error {
	f, err := sparse.Clone(dst, src, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// create gives the guest a disk of its own, and restores it.
func (b *bare) create(ctx context.Context, identity *protocol.Identity) error {
	if err := clone(b.disk(), b.from.disk); err != nil {
		return err
	}
	return b.restore(ctx, identity)
}

// restore runs the first command. With no identity, the guest keeps the clock, entropy, name and key that were saved.
func (b *bare) restore(ctx context.Context, identity *protocol.Identity) error {
	if err := b.vmm.start(ctx, b); err != nil {
		return err
	}
	if identity == nil {
		b.agent = agent.New(b.net.DialAgent, b.from.pins.AgentKeys)
	} else {
		b.agent = agent.New(b.net.DialAgent, append([]string{agent.NewKey()}, b.from.pins.AgentKeys...))
		if _, err := b.agent.Identify(ctx, *identity); err != nil {
			return b.vmm.explain(err)
		}
	}
	out, err := b.run(ctx, first...)
	if err == nil && out != "ready\n" {
		err = fmt.Errorf("the first command gave %q", out)
	}
	return b.vmm.explain(err)
}

// run does not wait for the guest to forget the command.
func (b *bare) run(ctx context.Context, args ...string) (string, error) {
	var out bytes.Buffer
	command := agent.Command{ID: uuid.NewString(), Source: b.agent.Source()}
	if err := command.Start(ctx, protocol.Command{Args: args}); err != nil {
		return "", err
	}
	exit, err := command.Wait(ctx, &out, &out)
	go func() { _ = command.Remove(ctx) }()
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("%q exited with %d: %s", args, exit.Code, &out)
	}
	return out.String(), err
}

func (b *bare) saved() vmm.Saved {
	return vmm.Saved{State: filepath.Join(b.dir, "state"), Memory: filepath.Join(b.dir, "memory")}
}

// pause leaves on disk all that a power loss must not take: the guest's writes, its devices and its changed pages.
func (b *bare) pause(ctx context.Context) error {
	return errors.Join(b.agent.Sync(ctx), b.vmm.freeze(ctx), b.vmm.save(ctx, b.saved().State, b.saved().Memory))
}

// snapshot returns a state that others can be restored from, and lets the guest run on.
func (b *bare) snapshot(ctx context.Context) (source, error) {
	s := b.from
	s.saved, s.disk = b.saved(), filepath.Join(b.dir, "disk.copy")
	return s, errors.Join(clone(s.saved.Memory, b.from.saved.Memory), b.pause(ctx), clone(s.disk, b.disk()), b.vmm.thaw(ctx))
}

func (b *bare) remove(t *testing.T) {
	if b.agent != nil {
		b.agent.Close()
	}
	check(t, errors.Join(b.vmm.kill(), b.net.Close(), os.RemoveAll(b.dir)))
}

// running returns a guest of the tiny template.
func (f floor) running(t *testing.T) *bare {
	b := f.prepare(t, f.shape)
	check(t, b.create(t.Context(), nil))
	return b
}

// timeCreate times a bare restore of the tiny template, and removes the guest.
func (f floor) timeCreate(t *testing.T, identity *protocol.Identity) float64 {
	b := f.prepare(t, f.shape)
	defer b.remove(t)
	b.matchAppliance(t, identity)
	return timed(t, func() { check(t, b.create(t.Context(), identity)) })
}

// identityOf returns what the appliance tells the guest of a sandbox.
func (r rig) identityOf(t *testing.T, sb *api.Sandbox) *protocol.Identity {
	trusted := strings.SplitAfter(r.Sh(t, sb.ID, "cat /etc/ingle/ca.pem")+"\n", "-----END CERTIFICATE-----\n")
	defaults := must(r.c.GetTemplate(t.Context(), sb.TemplateID))(t).Defaults
	return &protocol.Identity{
		Hostname: sb.Name, MachineID: strings.ReplaceAll(sb.ID, "-", ""), Trust: trusted[:len(trusted)-1],
		Defaults: protocol.Defaults{Env: defaults.Env, User: defaults.User, WorkingDir: defaults.WorkingDir},
	}
}
