package template

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/rootfs"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// stepper takes a build through its steps. Each adds what it changed as a layer.
type stepper struct {
	*builder
	reach reach
	// last is what the next step's key follows from.
	last string
	// base is how many layers the root image has, and baseDefaults are its own.
	base         int
	baseDefaults protocol.Defaults
	layerBytes   int64
	// shop is nil until a step needs a machine.
	shop *workshop
}

// runSteps reuses the leading steps that are cached, and runs the rest.
func (b *builder) runSteps(ctx context.Context) (err error) {
	s, err := b.newStepper(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if s.shop != nil {
			err = errors.Join(err, s.shop.close())
		}
	}()
	cached, err := b.dirs.cache().index()
	if err != nil {
		return err
	}
	for i, step := range b.build.Spec.Steps {
		key, file := stepKey(s.last, step, s.reach), filepath.Join(b.scratch(), fmt.Sprintf("step-%d.tar", i))
		title := fmt.Sprintf("step %d of %d: %s", i+1, len(b.build.Spec.Steps), summary(step))
		if name := cached[key]; name != "" && b.dirs.cache().take(name, file) {
			b.say(title + ": cached")
			b.run.cached.Add(1)
			s.last, b.build.Defaults = name, after(b.build.Defaults, step)
		} else {
			clear(cached)
			if err := s.runStep(ctx, step, title, key, file); err != nil {
				return fmt.Errorf("%s (%s): %w", api.Index("steps", i), summary(step), err)
			}
		}
		if len(step.Env) == 0 {
			if err := b.addLayer(file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *builder) newStepper(ctx context.Context) (*stepper, error) {
	team := b.run.template.TeamID
	access, err := b.Policies.Access(ctx, team, b.build.Policies, b.build.Egress)
	if err != nil {
		return nil, err
	}
	s := &stepper{builder: b, base: b.build.Layers, baseDefaults: b.build.Defaults}
	s.reach = reach{Egress: access.Describe(), Secrets: map[string]store.SecretBinding{}}
	for variable, binding := range b.build.Secrets {
		binding.Ref = ""
		s.reach.Secrets[variable] = binding
	}
	s.last = digest(groundwork{
		Team: team, Epoch: b.build.CacheEpoch, Triggers: b.build.Spec.Triggers,
		RootSHA256: b.build.RootSHA256, Defaults: b.build.Defaults, Guest: b.Host.Guest.ID(), Trust: b.Host.Trust,
	})
	return s, nil
}

// after returns the defaults that a step leaves.
func after(defaults protocol.Defaults, step api.Step) protocol.Defaults {
	switch {
	case path.IsAbs(step.Workdir):
		defaults.WorkingDir = path.Clean(step.Workdir)
	case step.Workdir != "":
		defaults.WorkingDir = path.Join("/", defaults.WorkingDir, step.Workdir)
	case step.User != "":
		defaults.User = step.User
	case len(step.Env) > 0:
		env := map[string]string{}
		maps.Copy(env, defaults.Env)
		maps.Copy(env, step.Env)
		defaults.Env = env
	}
	return defaults
}

// runStep runs a step, writes its layer to file, and caches that.
func (s *stepper) runStep(ctx context.Context, step api.Step, title, key, file string) error {
	layer := io.NopCloser(strings.NewReader(""))
	if len(step.Env) > 0 {
		s.say(title)
	} else {
		err := s.openShop(ctx)
		if err != nil {
			return err
		}
		s.say(title)
		if layer, err = s.shop.perform(ctx, step); err != nil {
			return err
		}
	}
	defer layer.Close()
	sum, err := s.receiveLayer(layer, file)
	if err != nil {
		return err
	}
	s.build.Defaults = after(s.build.Defaults, step)
	s.last, err = s.dirs.cache().put(key, sum, file)
	return err
}

// openShop boots the machine, unless it runs, and brings it to where the cached
// steps left off. Their layers are repeated in it and not put below its overlay,
// where directories could not be renamed and hard links would come apart.
func (s *stepper) openShop(ctx context.Context) (err error) {
	if s.shop != nil {
		return nil
	}
	s.say("booting the build machine")
	if s.shop, err = s.openWorkshop(ctx, s.baseDefaults); err != nil || s.build.Layers == s.base {
		return err
	}
	s.say("restoring the cached steps")
	if err := s.shop.restore(ctx, s.layers()[s.base:]); err != nil {
		return fmt.Errorf("restore the cached steps before it, which a rebuild with no cache would run instead: %w", err)
	}
	return nil
}

// receiveLayer writes a layer that a guest sends to disk, and returns its digest.
func (s *stepper) receiveLayer(layer io.Reader, file string) (string, error) {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return "", err
	}
	defer f.Close()
	// Sparse files can make a layer larger than the disk that it came from.
	limit, sum := min(2*int64(s.build.Size.DiskMiB)<<20, rootfs.MaxBytes), sha256.New()
	n, err := io.Copy(io.MultiWriter(f, sum), io.LimitReader(layer, limit+1))
	switch s.layerBytes += n; {
	case err != nil:
		return "", fmt.Errorf("save its changes: %w", err)
	case n > limit:
		return "", fmt.Errorf("its changes come to more than %d MiB; raise disk_mib, or remove sparse files", limit>>20)
	case s.layerBytes > rootfs.MaxBytes:
		return "", fmt.Errorf("the steps so far have written more than %d GiB; remove large files in the step that makes them", rootfs.MaxBytes>>30)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), f.Sync()
}

func summary(step api.Step) string {
	switch {
	case step.Run != "":
		line, _, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(step.Run, "\ufeff")), "\n")
		return "run " + untrusted.Head(strings.TrimSpace(line), 60)
	case step.Workdir != "":
		return "workdir " + untrusted.Head(step.Workdir, 60)
	case step.User != "":
		return "user " + untrusted.Head(step.User, 60)
	case step.Copy != nil:
		return "copy to " + untrusted.Head(step.Copy.Destination, 60)
	}
	return "env"
}
