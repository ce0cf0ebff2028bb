package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"filippo.io/age"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/backup"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// BackupOptions are the flags of `ingle backup`.
type BackupOptions struct {
	Version, DataDir string
	// Recipients, if there are any, are who the backup is encrypted to.
	Recipients       []age.Recipient
	WithoutMasterKey bool
}

// Backup writes an installation's database and keys to w. The appliance may be
// running. A master key that is kept apart from the database goes only into an
// encrypted backup.
func Backup(ctx context.Context, opts BackupOptions, w io.Writer) (*backup.Manifest, error) {
	dir, err := installedDataDir(opts.DataDir)
	if err == nil {
		err = dir.checkSingleHost()
	}
	if err != nil {
		return nil, err
	}
	m, files := &backup.Manifest{Release: opts.Version}, map[string]io.ReadSeeker{}
	database, err := dir.capture(ctx, opts, m, files)
	if err != nil {
		return nil, err
	}
	defer database.Close()
	files[databaseFile] = database
	for _, name := range smallFiles() {
		content, err := os.ReadFile(dir.path(name))
		if err == nil {
			files[name] = bytes.NewReader(content)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return m, backup.Write(ctx, w, m, files, opts.Recipients)
}

// smallFiles are what a backup holds as it is, if the installation has it.
func smallFiles() []string { return []string{"ca.pem", "ca.key", "vmm"} }

// capture returns a copy of the database that has no name, and adds to files the
// master key that it is under. No rotation can come between the two.
func (d dataDir) capture(ctx context.Context, opts BackupOptions, m *backup.Manifest, files map[string]io.ReadSeeker) (*os.File, error) {
	unlock, err := d.lockMasterKey(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	path := d.backupCopy()
	remove := func() error { return errors.Join(os.RemoveAll(path), os.RemoveAll(path+"-journal")) }
	defer func() { _ = remove() }() // the next backup tries again
	m.CreatedAt = store.Now()
	if err = remove(); err == nil {
		err = store.Copy(ctx, d.database(), path)
	}
	if err != nil {
		return nil, fmt.Errorf("copy the database, which needs as much free disk as it takes: %w", err)
	}
	summary, err := store.Inspect(ctx, path)
	if err != nil {
		return nil, err
	}
	m.InstallationID, m.MasterKeyID = summary.InstallationID, summary.MasterKeyID

	source, err := d.lastKeySource()
	if err != nil {
		return nil, err
	}
	if !opts.WithoutMasterKey && (source.Path == d.masterKey() || len(opts.Recipients) > 0) {
		key, err := keyring.Load(source.Path)
		if err == nil && !slices.Contains(key.IDs(), m.MasterKeyID) {
			err = fmt.Errorf("%s does not hold master key %s, which the database is under", source.Path, m.MasterKeyID)
		}
		if err != nil {
			return nil, fmt.Errorf("%w; put the key back, or use --without-master-key", err)
		}
		files[MasterKeyFile] = bytes.NewReader(key.Bytes())
	}
	return os.Open(path)
}

// BackupTo is Backup to a file, which appears whole or not at all.
func BackupTo(ctx context.Context, opts BackupOptions, path string) (*backup.Manifest, error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; name one, or - for standard output", path)
	}
	parent, _ := os.Stat(filepath.Dir(path)) // Create says what is wrong with it
	if data, err := os.Stat(opts.DataDir); err == nil && parent != nil && os.SameFile(parent, data) {
		return nil, fmt.Errorf("%s is in the data directory; keep backups elsewhere", path)
	}
	return writeBackup(ctx, opts, path)
}

func writeBackup(ctx context.Context, opts BackupOptions, path string) (*backup.Manifest, error) {
	file, err := atomicfile.Create(path, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Abort()
	m, err := Backup(ctx, opts, file)
	if err != nil {
		return nil, err
	}
	return m, file.Commit()
}

// backUpBeforeUpgrade keeps a database that is about to be migrated, for a
// return to the release before. A disk too full for that must not stop a start.
func (d dataDir) backUpBeforeUpgrade(ctx context.Context, version string, log *slog.Logger) {
	if _, err := writeBackup(ctx, BackupOptions{Version: version, DataDir: string(d), WithoutMasterKey: true}, d.upgradeBackup()); err != nil {
		log.Error("upgrading the database with no backup of it", "error", errors.Join(err, os.RemoveAll(d.upgradeBackup())))
		return
	}
	log.Info("backed up the database before its upgrade", "file", d.upgradeBackup())
}
