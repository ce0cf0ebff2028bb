package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/ingle-sh/ingle/appliance/api"
)

// download copies src, following it if it is a symlink, to the local dst. The
// copy is named after src as the user wrote it, never by the guest.
func (t *transfer) download(ctx context.Context, src, dst string) error {
	info, err := t.client.StatFile(ctx, t.sandbox, src)
	if err != nil {
		return err
	}
	isDir := info.Type == api.FileDirectory
	if dst == stdio {
		return t.downloadToStdout(ctx, src, isDir)
	}
	bits, err := strconv.ParseUint(info.Mode, 8, 32)
	if err != nil {
		return fmt.Errorf("the sandbox gave %s the impossible mode %q", src, info.Mode)
	}
	mode := fs.FileMode(bits).Perm()

	existing, err := os.Stat(dst)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case err == nil && existing.IsDir():
		// Not filepath.Join, which would resolve ".." without regard to symlinks.
		if !os.IsPathSeparator(dst[len(dst)-1]) && dst != filepath.VolumeName(dst) {
			dst += string(filepath.Separator)
		}
		dst += copyName(src)
	case !isDir && os.IsPathSeparator(dst[len(dst)-1]):
		return fmt.Errorf("%s is not a directory", dst)
	case !isDir && err == nil && existing.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0:
		return t.downloadToDevice(ctx, src, dst)
	}
	if isDir {
		return t.downloadTree(ctx, src, dst, mode)
	}
	t.meter.total.Store(info.Size)
	return t.downloadFile(ctx, src, dst, mode)
}

// fetch copies to w what open, ReadFile or ZipDirectory, streams for src.
func (t *transfer) fetch(ctx context.Context, w io.Writer, src string, open func(context.Context, string, string) (io.ReadCloser, error)) error {
	body, err := open(ctx, t.sandbox, src)
	if err != nil {
		return err
	}
	defer body.Close()
	if !isTerminal(w) {
		defer t.show("Downloading", &t.meter)()
	}
	if _, err := io.Copy(w, t.meter.count(body)); err != nil {
		return fmt.Errorf("copy from %s:%s: %w", t.sandbox, src, err)
	}
	return nil
}

func (t *transfer) downloadToStdout(ctx context.Context, src string, isDir bool) error {
	if !isDir {
		return t.fetch(ctx, t.stdout, src, t.client.ReadFile)
	}
	if isTerminal(t.stdout) {
		return fmt.Errorf("%s:%s is a directory, which - writes as a zip archive; redirect it to a file", t.sandbox, src)
	}
	return t.fetch(ctx, t.stdout, src, t.client.ZipDirectory)
}

// downloadToDevice writes to the likes of /dev/null, which must not be replaced.
func (t *transfer) downloadToDevice(ctx context.Context, src, dst string) error {
	f, err := os.OpenFile(dst, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(t.fetch(ctx, f, src, t.client.ReadFile), f.Close())
}

func (t *transfer) downloadFile(ctx context.Context, src, dst string, mode fs.FileMode) error {
	// An earlier download may have planted a symlink here, so none is written through.
	if existing, err := os.Lstat(dst); err == nil && !existing.Mode().IsRegular() {
		return fmt.Errorf("%s is %s; remove it or choose another destination", dst, describeType(existing.Mode()))
	}
	dir, name := filepath.Split(dst)
	root, err := os.OpenRoot(cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	defer root.Close()
	return replaceFile(root, name, mode, func(f *os.File) error {
		if err := t.fetch(ctx, f, src, t.client.ReadFile); err != nil {
			return err
		}
		return f.Sync()
	})
}

// downloadTree makes dst a copy of the directory src, or merges src into it.
// If it made dst, a failure removes it.
func (t *transfer) downloadTree(ctx context.Context, src, dst string, mode fs.FileMode) error {
	existing, err := os.Lstat(dst)
	switch {
	case err == nil && existing.IsDir():
		return t.downloadInto(ctx, src, dst)
	case err == nil:
		return fmt.Errorf("%s is %s, so a directory cannot be copied there", dst, describeType(existing.Mode()))
	}
	if err := os.Mkdir(dst, 0o700); err != nil {
		return err
	}
	if err := t.downloadInto(ctx, src, dst); err != nil {
		return errors.Join(err, os.RemoveAll(dst))
	}
	return os.Chmod(dst, mode)
}

func (t *transfer) downloadInto(ctx context.Context, src, dir string) (err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// The archive is spooled in the destination, since the system's temporary
	// directory is often small or held in memory.
	name := tempName(".")
	spool, err := root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("write in %s: %w", dir, err)
	}
	defer func() { err = errors.Join(err, spool.Close(), root.Remove(name)) }()
	if err := t.fetch(ctx, spool, src, t.client.ZipDirectory); err != nil {
		return err
	}

	var unpacked meter
	stop := t.show("Unpacking", &unpacked)
	defer stop()
	if err := unzip(ctx, root, io.NewSectionReader(spool, 0, t.meter.done.Load()), &unpacked); err != nil {
		return fmt.Errorf("unpack in %s: %w", dir, err)
	}
	return nil
}

// replaceFile gives name the content that write produces, whole or not at all.
// A symlink at name is replaced, not followed.
func replaceFile(root *os.Root, name string, mode fs.FileMode, write func(*os.File) error) error {
	temp := tempName(filepath.Dir(name))
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	if err := errors.Join(write(f), f.Chmod(mode.Perm()), f.Close()); err != nil {
		return errors.Join(err, root.Remove(temp))
	}
	return moveIntoPlace(root, temp, name)
}

func moveIntoPlace(root *os.Root, temp, name string) error {
	if err := root.Rename(temp, name); err != nil {
		return errors.Join(err, root.Remove(temp))
	}
	return nil
}

func tempName(dir string) string { return filepath.Join(dir, ".ingle-"+rand.Text()) }

func describeType(mode fs.FileMode) string {
	switch mode.Type() {
	case 0:
		return "a file"
	case fs.ModeDir:
		return "a directory"
	case fs.ModeSymlink:
		return "a symlink"
	default:
		return "a special file"
	}
}
