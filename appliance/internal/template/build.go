package template

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/image"
	"github.com/ingle-sh/ingle/appliance/internal/rootfs"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/bundle"
	"github.com/ingle-sh/ingle/guest/protocol"
	"github.com/ingle-sh/ingle/templates"
)

// builder makes one version of a template, and fills in its record.
type builder struct {
	*Service
	run   *run
	build *store.Build
	log   *buildLog
}

func (s *Service) execute(ctx context.Context, r *run) (err error) {
	b := &builder{Service: s, run: r, build: &r.build}
	if err := b.clearDir(); err != nil {
		return err
	}
	if b.log, err = createLog(s.dirs.log(b.build.ID)); err != nil {
		return err
	}
	defer b.log.Close()
	planned := r.build
	for err = s.construct(ctx, b); err != nil && s.outlastOutage(ctx, r, b.say); {
		r.build = planned
		r.cached.Store(0)
		if err = b.clearDir(); err == nil {
			err = s.construct(ctx, b)
		}
	}
	if ctx.Err() != nil {
		b.log.note("%v", context.Cause(ctx))
	} else if err != nil {
		b.log.note("failed: %v", err)
	}
	return err
}

func (b *builder) clearDir() error {
	return errors.Join(os.RemoveAll(b.dirs.build(b.build.ID)), os.MkdirAll(b.scratch(), 0o700))
}

func (b *builder) scratch() string { return filepath.Join(b.dirs.build(b.build.ID), "scratch") }

func (b *builder) say(status string) {
	if status != b.run.progress() {
		b.run.status.Store(status)
		b.log.note("%s", status)
	}
}

func (b *builder) make(ctx context.Context) error {
	// A parent is awaited without a slot, which its own build may need.
	if b.build.ParentID != "" {
		if err := b.inherit(ctx); err != nil {
			return err
		}
	}
	if len(b.slots) == cap(b.slots) {
		b.say("waiting for other builds")
	}
	select {
	case b.slots <- struct{}{}:
		defer func() { <-b.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, buildTimeout, fmt.Errorf("the build took more than %s", buildTimeout))
	defer cancel()

	if b.build.ParentID == "" {
		if err := b.fetch(ctx); err != nil {
			return err
		}
		if err := b.flatten(ctx); err != nil {
			return err
		}
	}
	if base := b.build.Layers; len(b.build.Spec.Steps) > 0 {
		err := b.runSteps(ctx)
		if err == nil && b.build.Layers > base {
			err = b.flatten(ctx)
		}
		if err != nil {
			return err
		}
	}
	if err := os.RemoveAll(b.scratch()); err != nil {
		return err
	}
	order := shapeOrder{version: version{b.build, b.run.template.TeamID}, size: b.build.Size, progress: b.say, record: b.noteEgress}
	if _, err := b.shape(ctx, order); err != nil {
		return err
	}
	b.say("done")
	return errors.Join(atomicfile.SyncDir(b.dirs.build(b.build.ID)), atomicfile.SyncDir(b.dirs.builds()))
}

// inherit starts from the parent's current version.
func (b *builder) inherit(ctx context.Context) error {
	parent, release, err := b.acquire(ctx, need{team: b.run.template.TeamID, templateID: b.build.ParentID, layers: true, waiter: background(b.say)})
	if err != nil {
		return fmt.Errorf("from_template: %w", err)
	}
	defer release()
	for i := range parent.Layers {
		if err := os.Link(b.dirs.layer(parent.ID, i), b.dirs.layer(b.build.ID, i)); err != nil {
			return err
		}
	}
	b.build.Layers, b.build.RootSHA256, b.build.Defaults = parent.Layers, parent.RootSHA256, parent.Defaults
	inheritCommands(b.build, parent.Build)
	return os.Link(b.dirs.root(parent.ID), b.dirs.root(b.build.ID))
}

// fetch starts from an image, an archive or a built-in template's source.
func (b *builder) fetch(ctx context.Context) (err error) {
	var source *image.Image
	switch spec := b.build.Spec; {
	case spec.FromImage != "":
		pull := b.Builtins.Pull
		pull.Progress = b.say
		if pull.Login, err = b.login(ctx); err == nil {
			source, err = image.Pull(ctx, spec.FromImage, b.scratch(), pull)
		}
	case spec.FromArchive != "":
		var archive string
		if archive, err = b.bringArchive(ctx, b.run.template.TeamID, spec.ArchiveSHA256, "archive_sha256", background(b.say)); err == nil {
			b.say("unpacking the archive")
			source, err = image.Unpack(ctx, archive, b.scratch())
		}
	default:
		builtin, ok := templates.Lookup(b.run.template.Name)
		if !ok {
			return fmt.Errorf("this release has no built-in template %s", b.run.template.Name)
		}
		if source, err = b.Builtins.Fetch(ctx, builtin, b.scratch(), b.log, b.say); err == nil {
			source.WorkDir = b.build.PersistentPaths[0]
		}
	}
	if err != nil {
		return err
	}
	b.build.Defaults = protocol.Defaults{Env: source.Env, User: source.User, WorkingDir: source.WorkDir}
	for _, layer := range source.Layers {
		if err := b.addLayer(layer); err != nil {
			return err
		}
	}
	return nil
}

// addLayer keeps a layer, for the builds of templates that start from this one.
func (b *builder) addLayer(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := errors.Join(f.Sync(), os.Link(path, b.dirs.layer(b.build.ID, b.build.Layers))); err != nil {
		return err
	}
	b.build.Layers++
	return nil
}

func (b *builder) layers() []string {
	layers := make([]string, b.build.Layers)
	for i := range layers {
		layers[i] = b.dirs.layer(b.build.ID, i)
	}
	return layers
}

func (b *builder) flatten(ctx context.Context) (err error) {
	b.say("writing the root image")
	if err := rootfs.Build(ctx, b.dirs.root(b.build.ID), b.layers()); err != nil {
		return err
	}
	b.build.RootSHA256, err = bundle.Digest(b.dirs.root(b.build.ID))
	return err
}
