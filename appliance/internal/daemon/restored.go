package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ingle-sh/ingle/appliance/internal/aside"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

// markedShelf returns the shelf of a restore that no start has finished, or fs.ErrNotExist.
func (d dataDir) markedShelf() (aside.Shelf, error) {
	name, err := os.ReadFile(d.restored())
	return aside.Shelf{DataDir: string(d), Name: strings.TrimSpace(string(name))}, err
}

// checkDatabase refuses to begin a new installation where one has lost its
// database, since a start removes what its database does not know.
func (d dataDir) checkDatabase() error {
	if d.hasDatabase() {
		return nil
	}
	if _, err := os.Stat(d.restored()); err == nil {
		return fmt.Errorf("a restore into %s was interrupted; run `ingle restore` again", d)
	}
	for _, sub := range []string{d.sandboxes(), d.snapshots(), d.templates()} {
		if entries, _ := os.ReadDir(sub); len(entries) > 0 { // prepare has made them
			return fmt.Errorf("%s is missing or empty, yet the directory holds %s; run `ingle restore`, or choose an empty --data-dir", d.database(), filepath.Base(sub))
		}
	}
	return nil
}

// finishRestore runs steps if the database has been restored since they last succeeded.
func (d dataDir) finishRestore(ctx context.Context, steps ...func(context.Context, aside.Shelf) error) error {
	shelf, err := d.markedShelf()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, step := range steps {
		if err == nil {
			err = step(ctx, shelf)
		}
	}
	if err != nil {
		return fmt.Errorf("finish the restore: %w", err)
	}
	return errors.Join(os.Remove(d.restored()), atomicfile.SyncDir(string(d)))
}
