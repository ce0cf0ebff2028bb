package cli

import (
	"archive/zip"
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
)

// Linux's PATH_MAX, which bounds both an entry's name and a symlink's target.
const maxPathBytes = 4096

// zipEntry is one thing to make in the destination.
type zipEntry struct {
	name string // local and clean, with the system's separators
	mode fs.FileMode
	file *zip.File // nil for a directory that the archive only implies
	// exists is true for a directory that is there already. It keeps its mode.
	exists bool
}

// unzip merges an untrusted archive into root. It keeps permission bits, but
// not setuid, setgid or sticky ones, and makes symlinks wherever they point,
// but writes through none.
//
// The whole archive is checked first, so one that is damaged, hostile or at
// odds with the destination changes nothing. A local failure after that leaves
// each file either as it was or complete.
func unzip(ctx context.Context, root *os.Root, archive *io.SectionReader, m *meter) error {
	reader, err := zip.NewReader(archive, archive.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // listEntries judges the names
		return err
	}
	entries, err := listEntries(reader)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := e.check(ctx, root); err != nil {
			return fmt.Errorf("%q: %w", e.name, err)
		}
		if e.mode.IsRegular() {
			m.total.Add(int64(e.file.UncompressedSize64))
		}
	}
	for _, e := range entries {
		if err := e.make(ctx, root, m); err != nil {
			return fmt.Errorf("%q: %w", e.name, err)
		}
	}
	// Modes come last, children first, since a directory's may forbid writing to it.
	for _, e := range slices.Backward(entries) {
		if e.mode.IsDir() && !e.exists {
			if err := root.Chmod(e.name, e.mode.Perm()); err != nil {
				return err
			}
		}
	}
	return nil
}

// listEntries returns what an archive holds and implies, parents first. It
// refuses an archive that does not describe one plain tree.
func listEntries(reader *zip.Reader) ([]*zipEntry, error) {
	byName := map[string]*zipEntry{}
	for _, file := range reader.File {
		name, mode := strings.TrimSuffix(file.Name, "/"), file.Mode()
		switch {
		case name == "." && mode.IsDir():
			continue
		case !isPlainPath(name):
			return nil, fmt.Errorf("the archive has the unsafe name %q", file.Name)
		case byName[name] != nil:
			return nil, fmt.Errorf("the archive has %q twice", name)
		case !mode.IsRegular() && mode.Type() != fs.ModeDir && mode.Type() != fs.ModeSymlink:
			return nil, fmt.Errorf("the archive has the special file %q", name)
		}
		byName[name] = &zipEntry{name: filepath.FromSlash(name), mode: mode, file: file}
	}
	for _, name := range slices.Collect(maps.Keys(byName)) {
		dir := path.Dir(name)
		for ; dir != "." && byName[dir] == nil; dir = path.Dir(dir) {
			byName[dir] = &zipEntry{name: filepath.FromSlash(dir), mode: fs.ModeDir | 0o755}
		}
		if parent := byName[dir]; parent != nil && !parent.mode.IsDir() {
			return nil, fmt.Errorf("the archive has %q inside %s", name, describeType(parent.mode))
		}
	}
	// A path sorts after every prefix of it.
	return slices.SortedFunc(maps.Values(byName), func(a, b *zipEntry) int { return strings.Compare(a.name, b.name) }), nil
}

// isPlainPath reports whether a slash-separated name means the same on this
// system, and is below the directory that it is relative to.
func isPlainPath(name string) bool {
	local := filepath.FromSlash(name)
	return len(name) <= maxPathBytes && name != "." && name == path.Clean(name) && !strings.ContainsRune(name, 0) &&
		filepath.IsLocal(local) && filepath.ToSlash(local) == name
}

// check finds what would keep the entry from being made. Its parent has passed.
func (e *zipEntry) check(ctx context.Context, root *os.Root) error {
	existing, err := root.Lstat(e.name)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case err == nil && existing.IsDir() != e.mode.IsDir():
		return fmt.Errorf("cannot replace %s with %s", describeType(existing.Mode()), describeType(e.mode))
	case e.mode.IsDir():
		e.exists = err == nil
		return ctx.Err()
	case e.mode.IsRegular():
		return e.copyTo(ctx, io.Discard) // verifies the checksum
	default:
		_, err := e.target(ctx)
		return err
	}
}

func (e *zipEntry) make(ctx context.Context, root *os.Root, m *meter) error {
	switch {
	case e.exists:
		return nil
	case e.mode.IsDir():
		return root.Mkdir(e.name, 0o700)
	case e.mode.IsRegular():
		return replaceFile(root, e.name, e.mode, func(f *os.File) error { return e.copyTo(ctx, io.MultiWriter(f, m)) })
	}
	target, err := e.target(ctx)
	if err != nil {
		return err
	}
	temp := tempName(filepath.Dir(e.name))
	if err := root.Symlink(filepath.FromSlash(target), temp); err != nil {
		return err
	}
	return moveIntoPlace(root, temp, e.name)
}

func (e *zipEntry) copyTo(ctx context.Context, w io.Writer) error {
	content, err := e.file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(w, contextReader{ctx, content})
	return err
}

// target returns where a symlink points.
func (e *zipEntry) target(ctx context.Context) (string, error) {
	var target strings.Builder
	// archive/zip fails rather than yield more than the declared size.
	if e.file.UncompressedSize64 <= maxPathBytes {
		if err := e.copyTo(ctx, &target); err != nil {
			return "", err
		}
	}
	if target.Len() == 0 || strings.ContainsRune(target.String(), 0) {
		return "", errors.New("the symlink has an impossible target")
	}
	return target.String(), nil
}
