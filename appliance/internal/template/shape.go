package template

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// A shape is a version of a template, booted at one size and saved. Each is
// made on first use, and every sandbox of that size starts as a copy of it.

// Resolve binds a sandbox's reference to a template, and returns the
// template's ID and default size.
func (s *Service) Resolve(ctx context.Context, team, ref string) (string, api.Size, error) {
	t, err := s.Store.Templates.Resolve(ctx, team, ref, "template")
	if err != nil {
		return "", api.Size{}, err
	}
	return t.ID, described(t).Size, usable(t, "template")
}

// Order asks for the files of a new guest.
type Order struct {
	TeamID, TemplateID string
	// Version is zero for the current one.
	Version  int
	Size     api.Size
	Progress func(string)
}

// Copy describes the files that an Order got.
type Copy struct {
	Origin store.Origin
	// Names are the addresses that the guest's memory may hold.
	Names map[string]netip.Addr
}

// Provision fills a new guest's home, building what is missing. It is durable only after its Sync.
func (s *Service) Provision(ctx context.Context, o Order, home snapshot.Home) (c Copy, _ error) {
	b, release, err := s.acquire(ctx, need{team: o.TeamID, templateID: o.TemplateID, number: o.Version, waiter: background(o.Progress)})
	if err != nil {
		return c, err
	}
	defer release()
	shape, err := s.shape(ctx, shapeOrder{version: b, size: o.Size, progress: o.Progress})
	if err == nil && hasStartup(b.Build) {
		c.Names, err = readNames(shape)
	}
	if err != nil {
		return c, err
	}
	c.Origin = originOf(b.Build)
	return c, home.Clone(shape)
}

// shapeOrder asks for a shape.
type shapeOrder struct {
	version
	size     api.Size
	progress func(string)
	// record takes the network events of its start command. It may be nil.
	record func(api.NetworkEvent)
}

// shapePrefix changes with all that a shape depends on outside its template.
func (s *Service) shapePrefix() string {
	sum := sha256.Sum256(fmt.Append(nil, s.Host.Driver.Info(), s.Host.Guest.ID(), s.Host.Trust))
	return fmt.Sprintf("shape-%x-", sum[:8])
}

func (s *Service) removeStaleShapes(b *store.Build) error {
	return removeFrom(s.dirs.build(b.ID), func(entry fs.FileInfo) bool {
		return strings.HasPrefix(entry.Name(), "shape-") && !strings.HasPrefix(entry.Name(), s.shapePrefix())
	})
}

func (s *Service) shape(ctx context.Context, o shapeOrder) (snapshot.Home, error) {
	b, size := o.Build, o.size
	name := fmt.Sprintf("%s%d-%d-%d", s.shapePrefix(), size.VCPU, size.MemoryMiB, size.DiskMiB)
	home := snapshot.Home(filepath.Join(s.dirs.build(b.ID), name))
	unlock, err := s.shapes.Lock(ctx, string(home))
	if err != nil {
		return "", err
	}
	defer unlock()
	// One that is missing, half made or damaged is made again.
	if _, err := home.Load(s.Host.Driver.Info()); err == nil {
		return home, os.Chtimes(string(home), time.Time{}, time.Now()) // the sweep goes by its last use
	}
	o.progress(fmt.Sprintf("booting the template with %d vCPU, %d MiB of memory and %d MiB of disk", size.VCPU, size.MemoryMiB, size.DiskMiB))
	vmEnded, err := s.makeShape(ctx, o, home)
	if err != nil && vmEnded && ctx.Err() == nil {
		s.Log.WarnContext(ctx, "booting a template again", "build", b.ID, "cause", err)
		_, err = s.makeShape(ctx, o, home)
	}
	if err != nil {
		return "", errors.Join(fmt.Errorf("boot the template: %w", err), home.Remove())
	}
	return home, atomicfile.SyncDir(s.dirs.build(b.ID))
}

func (s *Service) makeShape(ctx context.Context, o shapeOrder, home snapshot.Home) (vmEnded bool, _ error) {
	b, size := o.Build, o.size
	if err := home.Create(ctx, s.dirs.root(b.ID), s.Host.Guest, size.DiskMiB); err != nil {
		return false, err
	}
	m, err := s.Host.Boot(ctx, machine.Spec{
		ID: newMachineID(), Home: home, Size: size, RootSHA256: b.RootSHA256, Boot: protocol.Boot{PersistentPaths: b.PersistentPaths},
	})
	if err != nil {
		return true, err
	}
	err = s.warmAndStage(ctx, m, o, home)
	vmEnded = !m.Process().Alive()
	if err := errors.Join(err, m.Stop()); err != nil {
		return vmEnded, err
	}
	return false, home.Publish()
}

func (s *Service) warmAndStage(ctx context.Context, m *machine.Machine, o shapeOrder, home snapshot.Home) error {
	if err := Rehearse(ctx, m, o.Defaults); err != nil {
		return err
	}
	if hasStartup(o.Build) {
		if err := s.startAndAwait(ctx, m, o, home); err != nil {
			return err
		}
	}
	ctx, cancel := m.Process().Bound(ctx)
	defer cancel()
	if err := m.Flush(ctx); err != nil {
		return m.Process().Explain(err)
	}
	return m.Stage(ctx)
}

// Rehearse runs a machine through all that a sandbox's start asks of it. That
// shows that commands can start, and leaves what they need in memory.
func Rehearse(ctx context.Context, m *machine.Machine, defaults protocol.Defaults) error {
	if err := m.Run(ctx); err != nil {
		return err
	}
	// It has a machine ID so that a sandbox's can be written over that.
	id := anonymous(defaults)
	id.MachineID = strings.ReplaceAll(uuid.NewString(), "-", "")
	warning, err := m.Identify(ctx, id, machine.BootTimeout)
	if err != nil {
		return err
	}
	if warning != "" {
		return errors.New(warning)
	}
	ctx, cancel := m.Process().Bound(ctx)
	defer cancel()
	// An image with no shell gives an exit code here, not an error.
	_, err = m.Agent.Run(ctx, protocol.Command{Args: []string{"/bin/sh", "-c", "echo"}, Timeout: machine.BootTimeout}, io.Discard)
	return m.Process().Explain(err)
}

// anonymous is the identity of a guest that is not a sandbox.
func anonymous(defaults protocol.Defaults) protocol.Identity {
	return protocol.Identity{Hostname: "template", Defaults: defaults}
}

func newMachineID() string { return "template-" + uuid.NewString() }
