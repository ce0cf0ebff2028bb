package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/templates"
)

const exportAdvice = "run `ingle builtin export` on another machine and put the result in --builtin-dir"

// Builtins says where the built-in templates come from. The zero value uses the
// public mirrors, and failing Debian's the images' own registry.
type Builtins struct {
	// Dir may hold NAME.tar for a template, in any form that Unpack reads. It has
	// the template's software too.
	Dir string
	// Registry replaces the registry of the templates' images. It is a host with
	// an optional port and path, such as "registry.example.com/dockerhub".
	Registry string
	Mirrors  Mirrors
	// Keyring is as in BootstrapOptions.
	Keyring string
	// Pull's Transport carries the downloads of software too.
	Pull PullOptions
}

// Fetch gets the image of t into dir. That is the file in Dir if there is one.
// Otherwise it is a system with t's software on top: from Registry if that is
// set, else from the Debian mirror or, if that fails, from t.Image. Dir and
// Registry have no fallback. Log and progress may be nil.
func (b Builtins) Fetch(ctx context.Context, t templates.Builtin, dir string, log io.Writer, progress func(string)) (*Image, error) {
	if progress != nil {
		b.Pull.Progress = progress
	}
	img, err := inWorkDir(dir, func(work string) (*Image, error) {
		img, lacks, err := b.system(ctx, t, work, log)
		if err != nil {
			return nil, err
		}
		return img, b.complete(ctx, img, lacks, t.Files, work)
	})
	if err != nil {
		return nil, fmt.Errorf("built-in template %s: %w", t.Name, err)
	}
	maps.Copy(img.Env, t.Env)
	return img, nil
}

// system returns the image that t starts from, and the software that it lacks.
func (b Builtins) system(ctx context.Context, t templates.Builtin, dir string, log io.Writer) (*Image, []templates.Software, error) {
	progress := serialize(b.Pull.Progress)
	if b.Dir != "" {
		archive := filepath.Join(b.Dir, t.Name+".tar")
		if _, err := os.Lstat(archive); !errors.Is(err, fs.ErrNotExist) {
			progress("reading " + filepath.Base(archive))
			img, err := Unpack(ctx, archive, dir)
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", archive, err)
			}
			return img, nil, nil
		}
	}
	imageLacks := slices.DeleteFunc(slices.Clone(t.Software), func(s templates.Software) bool { return slices.Contains(t.ImageHas, s.Name) })
	if b.Registry != "" {
		ref, err := inRegistry(t.Image, b.Registry)
		if err != nil {
			return nil, nil, err
		}
		img, err := pull(ctx, ref, dir, b.Pull)
		return img, imageLacks, err
	}

	progress("installing Debian " + t.Debian.Suite)
	img, mirrorErr := b.bootstrap(ctx, t, dir, log)
	if mirrorErr == nil || ctx.Err() != nil {
		return img, t.Software, mirrorErr
	}
	if log != nil {
		fmt.Fprintf(log, "%v\nPulling %s instead.\n", mirrorErr, t.Image)
	}
	img, pullErr := Pull(ctx, t.Image, dir, b.Pull)
	if pullErr == nil || ctx.Err() != nil {
		return img, imageLacks, pullErr
	}
	return nil, nil, fmt.Errorf("neither a Debian mirror nor a registry gave its image.\n"+
		"Debian mirror: %w\nRegistry: %w\n"+
		"To fix this, do one of these: install mmdebstrap and debian-archive-keyring, and set --debian-mirror to a mirror that has %s; "+
		"set --builtin-registry to a registry that has %s; or %s as %s.tar",
		mirrorErr, pullErr, t.Debian.Suite, t.Image, exportAdvice, t.Name)
}

func (b Builtins) bootstrap(ctx context.Context, t templates.Builtin, dir string, log io.Writer) (*Image, error) {
	return Bootstrap(ctx, t.Debian, dir, BootstrapOptions{Mirror: b.Mirrors.Debian, Keyring: b.Keyring, Log: log})
}

// complete adds software and files to a system.
func (b Builtins) complete(ctx context.Context, img *Image, software []templates.Software, files templates.Files, work string) error {
	for _, s := range software {
		if err := img.addLayer(work, func(layer *tar.Writer) error { return b.install(ctx, s, work, layer) }); err != nil {
			return err
		}
	}
	if len(files) == 0 {
		return nil
	}
	return img.addLayer(work, func(layer *tar.Writer) error { return writeFiles(layer, files) })
}

// inRegistry returns the reference of image in another registry. It is built
// from parts because, parsed whole, a host without a dot or a port would be
// taken for a user of Docker Hub.
func inRegistry(image, registry string) (name.Reference, error) {
	ref, err := parseReference(image)
	if err != nil {
		return nil, err
	}
	host, prefix, _ := strings.Cut(registry, "/")
	parsed, err := name.NewRegistry(host, name.StrictValidation)
	if err != nil || strings.Contains(registry, "://") {
		return nil, errors.New(`the registry for built-in templates must be written like "registry.example.com:5000/path", without a scheme or credentials`)
	}
	repo := parsed.Repo(path.Join(prefix, ref.Context().RepositoryStr()))
	if _, ok := ref.(name.Digest); ok {
		return repo.Digest(ref.Identifier()), nil
	}
	return repo.Tag(ref.Identifier()), nil
}

// Export installs t from the mirrors and writes its root tarball to dst,
// atomically, for use in Dir. It works in dst's directory, which needs room for
// the system twice over.
func (b Builtins) Export(ctx context.Context, t templates.Builtin, dst string, log io.Writer) (err error) {
	if info, err := os.Stat(dst); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name a file to write, such as %s.tar", dst, t.Name)
	}
	work, err := os.MkdirTemp(filepath.Dir(dst), ".export-")
	if err != nil {
		return fmt.Errorf("make a directory beside %s: %w", dst, err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	img, err := b.bootstrap(ctx, t, work, log)
	if err != nil {
		return err
	}
	// The files are left to Fetch, so that they are those of the release that uses them.
	if err := b.complete(ctx, img, t.Software, nil, work); err != nil {
		return err
	}
	return publish(ctx, img.Layers, dst)
}

// publish joins layers that have no whiteouts into one.
func publish(ctx context.Context, layers []string, dst string) error {
	out, err := atomicfile.Create(dst, 0o644)
	if err != nil {
		return err
	}
	defer out.Abort()
	err = writeTar(out.File, func(joined *tar.Writer) error {
		for _, name := range layers {
			layer, err := os.Open(name)
			if err != nil {
				return err
			}
			if err := errors.Join(copyEntries(ctx, joined, layer, func(*tar.Header) bool { return true }), layer.Close()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", dst, err)
	}
	return out.Commit()
}
