package machine

import (
	"errors"
	"os"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/guest/bundle"
)

// InstallGuest makes dir a verified, read-only copy of a bundle, unless it is one.
func InstallGuest(dir string, source bundle.Bundle) (bundle.Bundle, error) {
	if installed, err := bundle.Open(dir); err == nil && installed.ID() == source.ID() {
		return installed, nil
	}
	partial := bundle.Bundle{Dir: dir + ".partial", Manifest: source.Manifest}
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(partial.Dir), os.Mkdir(partial.Dir, 0o700)); err != nil {
		return bundle.Bundle{}, err
	}
	for _, file := range append(bundle.Files(), bundle.ManifestFile) {
		f, err := sparse.Clone(partial.Path(file), source.Path(file), 0o444)
		if err != nil {
			return bundle.Bundle{}, err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return bundle.Bundle{}, err
		}
	}
	if err := errors.Join(partial.Verify(), atomicfile.SyncDir(partial.Dir)); err != nil {
		return bundle.Bundle{}, err
	}
	return bundle.Bundle{Dir: dir, Manifest: source.Manifest}, atomicfile.Rename(partial.Dir, dir)
}
