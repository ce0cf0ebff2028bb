package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ingle-sh/ingle/appliance/api"
)

// parallelUploads hides the round trip and the fsync that each file costs.
const parallelUploads = 8

// upload copies the local src, following it if it is a symlink, to dst.
func (t *transfer) upload(ctx context.Context, src, dst string) error {
	var info fs.FileInfo
	if src != stdio {
		var err error
		if info, err = os.Stat(src); err != nil {
			return err
		}
	}
	existing, err := t.client.StatFile(ctx, t.sandbox, dst)
	if err != nil && !api.HasCode(err, api.CodeFileNotFound) {
		return err
	}
	isDir := existing != nil && existing.Type == api.FileDirectory
	meansDir := isDir || strings.HasSuffix(dst, "/")
	inside := remoteJoin(dst, copyName(filepath.ToSlash(src[len(filepath.VolumeName(src)):])))

	switch {
	case existing != nil && !isDir && (meansDir || info != nil && info.IsDir()):
		return fmt.Errorf("%s:%s is not a directory", t.sandbox, dst)
	case src == stdio && meansDir:
		return fmt.Errorf("%s:%s names a directory; name the file to write standard input to", t.sandbox, dst)
	case src == stdio:
		defer t.show("Uploading", &t.meter)()
		return t.write(ctx, dst, "", interruptible(ctx, t.stdin))
	case info.IsDir() && isDir:
		return t.uploadTree(ctx, src, inside)
	case info.IsDir():
		return t.uploadTree(ctx, src, dst)
	case meansDir:
		dst = inside
	}
	t.meter.total.Store(info.Size())
	defer t.show("Uploading", &t.meter)()
	return t.uploadFile(ctx, src, dst, info.Mode())
}

func (t *transfer) uploadFile(ctx context.Context, src, dst string, mode fs.FileMode) error {
	f, err := os.Open(src)
	if err != nil {
		return err
	}
	defer f.Close()
	if !mode.IsRegular() {
		// The mode of a pipe or a device says nothing about its content.
		return t.write(ctx, dst, "", interruptible(ctx, f))
	}
	return t.write(ctx, dst, remoteMode(mode), f)
}

func (t *transfer) write(ctx context.Context, dst, mode string, content io.Reader) error {
	_, err := t.client.WriteFile(ctx, t.sandbox, dst, mode, t.meter.count(content))
	return t.about(dst, err)
}

// about says which remote path an error, if any, concerns.
func (t *transfer) about(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("copy to %s:%s: %w", t.sandbox, path, err)
}

// uploadTree makes dst a copy of the directory src, or merges src into it.
func (t *transfer) uploadTree(ctx context.Context, src, dst string) error {
	src, err := filepath.EvalSymlinks(src)
	if err != nil {
		return err
	}
	// The first walk finds an unreadable directory before anything has changed.
	err = walk(ctx, src, func(local, _ string, info fs.FileInfo) error {
		if info.Mode().IsRegular() {
			t.meter.total.Add(info.Size())
		} else if !info.IsDir() && info.Mode().Type() != fs.ModeSymlink {
			t.notef("Skipping %s: it is not a file, a directory or a symlink", escape(local))
		}
		return nil
	})
	if err != nil {
		return err
	}

	defer t.show("Uploading", &t.meter)()
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(1 + parallelUploads)
	uploads.Go(func() error {
		return walk(ctx, src, func(local, relative string, info fs.FileInfo) error {
			remote := remoteJoin(dst, relative)
			switch info.Mode().Type() {
			case fs.ModeDir:
				// Made before its entries, which would make it with the default mode.
				return t.about(remote, t.client.MakeDirectory(ctx, t.sandbox, remote, remoteMode(info.Mode())))
			case fs.ModeSymlink:
				uploads.Go(func() error { return t.uploadSymlink(ctx, local, remote) })
			case 0:
				uploads.Go(func() error { return t.uploadFile(ctx, local, remote, info.Mode()) })
			}
			return nil
		})
	})
	return uploads.Wait()
}

func (t *transfer) uploadSymlink(ctx context.Context, src, dst string) error {
	target, err := os.Readlink(src)
	if err != nil {
		return err
	}
	return t.about(dst, t.client.MakeSymlink(ctx, t.sandbox, dst, filepath.ToSlash(target)))
}

// walk visits root and all below it, parents first, following no symlink.
// relative is slash-separated.
func walk(ctx context.Context, root string, visit func(local, relative string, info fs.FileInfo) error) error {
	return filepath.Walk(root, func(local string, info fs.FileInfo, err error) error {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		relative, err := filepath.Rel(root, local)
		if err != nil {
			return err
		}
		return visit(local, filepath.ToSlash(relative), info)
	})
}

// remoteJoin does not clean the path: only the guest knows where ".." leads.
func remoteJoin(dir, name string) string {
	if name == "." {
		return dir
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// remoteMode leaves the mode to the sandbox on Windows, which has none to keep.
func remoteMode(mode fs.FileMode) string {
	if runtime.GOOS == "windows" {
		return ""
	}
	return fmt.Sprintf("%04o", mode.Perm())
}
