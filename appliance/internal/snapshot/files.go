package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ingle-sh/ingle/guest/bundle"
)

// File is one of the files that a copy of a Home on another host needs.
type File struct {
	// Name is its place in the Home.
	Name, Path string
	// Digests are those of its chunks, if they are known.
	Digests map[int64]string
	// SHA256 is that of a file that Homes share.
	SHA256 string
}

// Files lists what a boot needs or, given the Home's manifest, all that it has saved.
func (h Home) Files(rootSHA256 string, saved *Manifest) ([]File, error) {
	guest, err := h.Guest()
	if err != nil {
		return nil, err
	}
	files := []File{{Path: h.Disk()}, {Path: h.Root(), SHA256: rootSHA256}, {Path: guest.Path(bundle.ManifestFile)}}
	for _, name := range bundle.Files() {
		files = append(files, File{Path: guest.Path(name), SHA256: guest.SHA256[name]})
	}
	if saved != nil {
		files[0].Digests = saved.Disk.SHA256
		files = append(files, File{Path: filepath.Join(h.savedDir(), manifestFile)},
			File{Path: h.Saved().State, Digests: saved.State.SHA256}, File{Path: h.Saved().Memory, Digests: saved.Memory.SHA256})
	}
	for i := range files {
		if files[i].Name, err = filepath.Rel(string(h), files[i].Path); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// HasDisk reports whether the Home is on this host.
func (h Home) HasDisk() bool {
	_, err := os.Stat(h.Disk())
	return err == nil
}

// Empty removes all but the Home's note.
func (h Home) Empty() error {
	entries, err := os.ReadDir(string(h))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.Name() != noteFile {
			err = errors.Join(err, os.RemoveAll(h.path(entry.Name())))
		}
	}
	return err
}
