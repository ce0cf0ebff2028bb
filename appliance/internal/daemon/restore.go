package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/ingle-sh/ingle/appliance/internal/aside"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/backup"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// RestoreOptions are the flags of `ingle restore`.
type RestoreOptions struct {
	DataDir, MasterKeyFile string
	// OldMasterKeyFile holds the key that the backup was made under.
	OldMasterKeyFile string
	Identities       []age.Identity
}

// Restored is what a restore did.
type Restored struct {
	backup.Manifest
	// Aside is the directory with what it replaced.
	Aside string
	// Warnings are what is left for the operator to do.
	Warnings []string
}

// restoration is a restore under way. Until commit it changes only stage.
type restoration struct {
	RestoreOptions
	Restored
	dir, stage dataDir
	shelf      aside.Shelf
	// newKey is to be written to keyPath.
	newKey  *keyring.File
	keyPath string
}

// Restore puts a backup's database and keys in a data directory that no appliance
// is using. The next start brings the database in line with the host's files.
func Restore(ctx context.Context, opts RestoreOptions, archive io.Reader) (*Restored, error) {
	dir, unlock, err := openDataDir(opts.DataDir)
	if errors.Is(err, errInUse) {
		err = stopFirst(opts.DataDir)
	}
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := dir.checkSingleHost(); err != nil {
		return nil, err
	}
	r := &restoration{RestoreOptions: opts, dir: dir, stage: dataDir(dir.restoreStage())}
	if err := os.Mkdir(string(r.stage), 0o700); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(string(r.stage)) }() // openDataDir tries again
	m, err := backup.Extract(ctx, archive, opts.Identities, string(r.stage))
	if err != nil {
		return nil, err
	}
	r.Manifest = *m
	// Not before now, since the archive may be coming from a backup that waits for it.
	unlockKey, err := dir.lockMasterKey(ctx)
	if err != nil {
		return nil, err
	}
	defer unlockKey()
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	return &r.Restored, r.commit()
}

func (r *restoration) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// prepare makes the staged database fit to take the place of the data directory's.
func (r *restoration) prepare(ctx context.Context) (err error) {
	staged, err := store.Inspect(ctx, r.stage.database())
	if err != nil {
		return fmt.Errorf("the backup has no usable database: %w", err)
	}
	last, err := r.chooseShelf()
	if err != nil {
		return err
	}
	replaced, unread := store.Inspect(ctx, last)
	if unread == nil && replaced.InstallationID != staged.InstallationID {
		return fmt.Errorf("%s belongs to installation %s, and the backup to %s; move that directory away, or choose an empty --data-dir",
			r.dir, replaced.InstallationID, staged.InstallationID)
	}
	db, err := store.Open(ctx, r.stage.database())
	if err != nil {
		return fmt.Errorf("the backup: %w", err)
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := errors.Join(db.Rejoin(ctx), r.settleMasterKey(ctx, db, staged.MasterKeyID)); err != nil {
		return err
	}
	earlier, err := r.dir.replacedDatabases(ctx, staged.InstallationID)
	if err != nil {
		return err
	}
	if unread != nil {
		last = ""
	}
	if db.KeepRevocations(ctx, last, earlier) != nil || unread != nil {
		r.warn("There was no readable database to learn from, so keys, trusts, grants, previews and principals that were ended after the backup may work again. End them again.")
	}
	key, _ := os.ReadFile(r.dir.apiKey()) // it may be kept elsewhere
	if _, err := auth.Authenticate(ctx, db, strings.TrimSpace(string(key))); err != nil {
		r.warn("%s holds no key that the backup knows. If you have none, run `ingle key reset`.", r.dir.apiKey())
	}
	// This also leaves all of it in the one file.
	return db.Scrub(ctx)
}

// chooseShelf returns the database that is to be replaced. After a restore that
// was interrupted, that is on the shelf that it had begun, and this one goes on with it.
func (r *restoration) chooseShelf() (database string, err error) {
	r.shelf = aside.Shelf{DataDir: string(r.dir), Name: time.Now().UTC().Format("20060102T150405.000Z")}
	begun, unmarked := r.dir.markedShelf()
	if _, err := os.Lstat(r.dir.database()); unmarked != nil || !errors.Is(err, fs.ErrNotExist) {
		return r.dir.database(), nil //nolint:nilerr // Inspect finds what is wrong with it
	}
	r.shelf = begun
	return dataDir(begun.Dir()).database(), r.shelveDatabase()
}

func (r *restoration) shelveDatabase() error {
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		if err := r.shelf.Put(r.dir.database() + suffix); err != nil {
			return err
		}
	}
	return nil
}

// replacedDatabases returns those of an installation that restores have set aside, newest first.
func (d dataDir) replacedDatabases(ctx context.Context, installation string) (paths []string, err error) {
	shelves, err := aside.All(string(d))
	for _, shelf := range shelves {
		path := dataDir(shelf.Dir()).database()
		if summary, err := store.Inspect(ctx, path); err == nil && summary.InstallationID == installation {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// settleMasterKey moves the values under the host's master key if it has one, so
// that a rotation is not undone. Otherwise the host is to get the backup's.
func (r *restoration) settleMasterKey(ctx context.Context, db *store.Store, needed string) error {
	source, err := r.dir.lastKeySource()
	if r.MasterKeyFile != "" {
		source, err = chooseKeySource(r.dir, r.MasterKeyFile)
	}
	if err != nil {
		return err
	}
	hosts, err := loadIfThere(source.Path)
	if err != nil {
		return fmt.Errorf("%w; mend it, or move it away to use the backup's", err)
	}
	backups, err := loadIfThere(r.stage.masterKey())
	if r.OldMasterKeyFile != "" {
		backups, err = keyring.Load(r.OldMasterKeyFile)
	}
	if err != nil {
		return err
	}
	all := hosts
	if hosts == nil {
		all = backups
	} else if backups != nil {
		all = hosts.With(backups)
	}
	switch {
	case all != nil && !slices.Contains(all.IDs(), needed):
		return fmt.Errorf("the backup is under master key %s, which neither it nor %s holds; name the file that does in --old-master-key-file", needed, source.Path)
	case hosts != nil:
		_, err = db.Rewrap(ctx, keyring.New(all), hosts.Current())
	case all == nil || source.Credential:
		r.warn("The appliance starts only with master key %s. Give it that as %s, or run this again with --master-key-file.", needed, source.Path)
	default:
		r.newKey, r.keyPath = backups, source.Path
	}
	return err
}

func loadIfThere(path string) (*keyring.File, error) {
	file, err := keyring.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return file, err
}

// commit swaps the files. The database goes first and comes last, and no appliance
// starts between the two, so a restore that is killed can be run again.
func (r *restoration) commit() error {
	r.Aside = r.shelf.Dir()
	// With this, `ingle backup` takes the shelf for a data directory.
	format, err := r.shelf.Place(r.dir.format())
	if err == nil {
		err = atomicfile.Write(format, []byte(dataFormat+"\n"), 0o644)
	}
	if err == nil && r.newKey != nil {
		err = r.newKey.Create(r.keyPath)
	}
	if err == nil {
		err = atomicfile.Write(r.dir.restored(), []byte(r.shelf.Name+"\n"), 0o600)
	}
	if err == nil {
		err = r.shelveDatabase()
	}
	for _, name := range append(smallFiles(), databaseFile) {
		if _, held := r.Files[name]; held && err == nil {
			err = r.install(name)
		}
	}
	return err
}

func (r *restoration) install(name string) error {
	from, to := r.stage.path(name), r.dir.path(name)
	if _, err := os.Stat(to); err == nil && to == r.dir.vmmChoice() {
		return nil // the host's own choice is that of its VMs
	}
	if to == r.dir.caCert() {
		if err := os.Chmod(from, 0o644); err != nil {
			return err
		}
	}
	// An interrupted restore may have put the original there already.
	if _, err := os.Lstat(dataDir(r.Aside).path(name)); err != nil {
		if err := r.shelf.Put(to); err != nil {
			return err
		}
	}
	return atomicfile.Rename(from, to)
}
