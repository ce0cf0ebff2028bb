package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/templates"
)

// Builtins says where the built-in templates' images come from. The zero value
// uses Debian's own mirror, and failing that the images' own registry.
type Builtins struct {
	// Dir may hold NAME.tar for a template, in any form that Unpack reads.
	Dir string
	// Registry replaces the registry of the templates' images. It is a host with
	// an optional port and path, such as "registry.example.com/dockerhub".
	Registry string
	// Mirror and Keyring are as in BootstrapOptions.
	Mirror, Keyring string
	Pull            PullOptions
}

// Fetch gets the image of t into dir: from Dir if it is there, else from
// Registry if that is set, else from the Debian mirror or, if that fails, from
// t.Image. Dir and Registry have no fallback, so that a closed
// network stays closed. Log and progress may be nil.
func (b Builtins) Fetch(ctx context.Context, t templates.Builtin, dir string, log io.Writer, progress func(string)) (*Image, error) {
	if progress != nil {
		b.Pull.Progress = progress
	}
	img, err := b.fetch(ctx, t, dir, log)
	if err != nil {
		return nil, fmt.Errorf("built-in template %s: %w", t.Name, err)
	}
	maps.Copy(img.Env, t.Env)
	return img, nil
}

func (b Builtins) fetch(ctx context.Context, t templates.Builtin, dir string, log io.Writer) (*Image, error) {
	progress := serialize(b.Pull.Progress)
	if b.Dir != "" {
		archive := filepath.Join(b.Dir, t.Name+".tar")
		if _, err := os.Lstat(archive); !errors.Is(err, fs.ErrNotExist) {
			progress("reading " + filepath.Base(archive))
			img, err := Unpack(ctx, archive, dir)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", archive, err)
			}
			return img, nil
		}
	}
	if b.Registry != "" {
		ref, err := inRegistry(t.Image, b.Registry)
		if err != nil {
			return nil, err
		}
		return pull(ctx, ref, dir, b.Pull)
	}

	progress("installing Debian " + t.Debian.Suite)
	img, mirrorErr := Bootstrap(ctx, t.Debian, dir, BootstrapOptions{Mirror: b.Mirror, Keyring: b.Keyring, Log: log})
	if mirrorErr == nil || ctx.Err() != nil {
		return img, mirrorErr
	}
	if log != nil {
		fmt.Fprintf(log, "%v\nPulling %s instead.\n", mirrorErr, t.Image)
	}
	img, pullErr := Pull(ctx, t.Image, dir, b.Pull)
	if pullErr == nil || ctx.Err() != nil {
		return img, pullErr
	}
	return nil, fmt.Errorf("neither a Debian mirror nor a registry gave its image.\n"+
		"Debian mirror: %w\nRegistry: %w\n"+
		"To fix this, do one of these: install mmdebstrap and debian-archive-keyring, and give the appliance a Debian mirror that it can reach; "+
		"give it a registry that it can reach and that has %s; "+
		"or run `ingle template export-builtin` on another machine and put the result, as %s.tar, in its directory of built-in images",
		mirrorErr, pullErr, t.Image, t.Name)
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

// Export installs t from a Debian mirror ("" for the default) and writes its
// root tarball to dst, atomically, for use in Builtins.Dir. It works in dst's
// directory, which needs room for the system twice over.
func Export(ctx context.Context, t templates.Builtin, mirror, dst string, log io.Writer) error {
	if info, err := os.Stat(dst); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name a file to write, such as %s.tar", dst, t.Name)
	}
	dir := filepath.Dir(dst)
	img, err := Bootstrap(ctx, t.Debian, dir, BootstrapOptions{Mirror: mirror, Log: log})
	if err != nil {
		return err
	}
	tarball := img.Layers[0]
	return errors.Join(publish(tarball, dst), os.RemoveAll(filepath.Dir(tarball)))
}

func publish(src, dst string) error {
	in, err := os.Open(src)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := atomicfile.Create(dst, 0o644)
	if err != nil {
		return err
	}
	defer out.Abort()
	if _, err := io.Copy(out.File, in); err != nil {
		return fmt.Errorf("write %s: %w", dst, err)
	}
	return out.Commit()
}
