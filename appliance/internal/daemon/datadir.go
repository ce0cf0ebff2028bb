package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

// dataFormat is the version of the data directory's layout.
const dataFormat = "1"

const (
	databaseFile = "ingle.db"
	identityFile = "host.json"
)

// MasterKeyFile is the master key's name in a data directory and in a backup.
const MasterKeyFile = "master.key"

var errInUse = errors.New("another appliance is using")

// dataDir names the files of an appliance.
type dataDir string

func (d dataDir) path(name string) string { return filepath.Join(string(d), name) }
func (d dataDir) format() string          { return d.path("format") }
func (d dataDir) database() string        { return d.path(databaseFile) }
func (d dataDir) identity() string        { return d.path(identityFile) }
func (d dataDir) movedDatabase() string   { return d.path("before-fleet.db") }
func (d dataDir) masterKey() string       { return d.path(MasterKeyFile) }
func (d dataDir) keySource() string       { return d.path("master-key.source") }
func (d dataDir) keyLock() string         { return d.path("master-key.lock") }
func (d dataDir) apiKey() string          { return d.path("api-key") }
func (d dataDir) caCert() string          { return d.path("ca.pem") }
func (d dataDir) caKey() string           { return d.path("ca.key") }
func (d dataDir) vmmChoice() string       { return d.path("vmm") }
func (d dataDir) restored() string        { return d.path("restored") }
func (d dataDir) restoreStage() string    { return d.path(".restore") }
func (d dataDir) backupCopy() string      { return d.path(".backup.db") }
func (d dataDir) upgradeBackup() string   { return d.path("before-upgrade.backup") }
func (d dataDir) guests() string          { return d.path("guests") }
func (d dataDir) templates() string       { return d.path("templates") }
func (d dataDir) sandboxes() string       { return d.path("sandboxes") }
func (d dataDir) snapshots() string       { return d.path("snapshots") }
func (d dataDir) spool() string           { return d.path("spool") }
func (d dataDir) names() string           { return d.path("names") }
func (d dataDir) vms() string             { return d.path("vms") }

// openDataDir creates a data directory if need be, and locks it against other appliances.
func openDataDir(path string) (dir dataDir, unlock func(), err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", nil, err
	}
	dir = dataDir(path)
	if unlock, err = dir.lock(); err != nil {
		return "", nil, err
	}
	err = dir.prepare()
	if err == nil {
		// A restore that was killed leaves its backup there, decrypted and with the master key.
		err = os.RemoveAll(dir.restoreStage())
	}
	if err != nil {
		unlock()
		return "", nil, err
	}
	return dir, unlock, nil
}

func (d dataDir) lock() (unlock func(), err error) {
	lock, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("%w %s; stop it, or choose a different --data-dir", errInUse, d)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func() { _ = lock.Close() }, nil
}

// lockStopped is lock for a command that needs the appliance to be stopped.
func (d dataDir) lockStopped() (unlock func(), err error) {
	if unlock, err = d.lock(); errors.Is(err, errInUse) {
		err = stopFirst(string(d))
	}
	return unlock, err
}

func stopFirst(dir string) error {
	return fmt.Errorf("an appliance is using %s; stop it first, which leaves its sandboxes running", dir)
}

// installedDataDir refuses a path at which no appliance has started.
func installedDataDir(path string) (dataDir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	dir := dataDir(path)
	err = dir.checkFormat()
	if _, single := os.Stat(dir.identity()); err == nil && single != nil {
		_, err = os.Stat(dir.database())
	}
	if err != nil {
		return "", fmt.Errorf("%s is not an appliance's data directory: %w", path, err)
	}
	return dir, nil
}

func (d dataDir) checkFormat() error {
	format, err := os.ReadFile(d.format())
	if got := strings.TrimSpace(string(format)); err == nil && got != dataFormat {
		return fmt.Errorf("%s has layout %.20q, and this release knows %s; run a newer release", d, got, dataFormat)
	}
	return err
}

func (d dataDir) prepare() error {
	subdirs := []string{d.guests(), d.templates(), d.sandboxes(), d.snapshots(), d.vms()}
	err := d.checkFormat()
	if errors.Is(err, fs.ErrNotExist) {
		// The appliance removes what it does not know from these.
		for _, sub := range subdirs {
			if _, err := os.Lstat(sub); err == nil {
				return fmt.Errorf("%s is not an appliance's data directory, yet holds %s; choose an empty --data-dir", d, filepath.Base(sub))
			}
		}
		err = atomicfile.Write(d.format(), []byte(dataFormat+"\n"), 0o644)
	}
	if err != nil {
		return err
	}
	for _, sub := range subdirs {
		if err := errors.Join(os.MkdirAll(sub, 0o700), os.Chmod(sub, 0o700)); err != nil {
			return err
		}
	}
	return nil
}
