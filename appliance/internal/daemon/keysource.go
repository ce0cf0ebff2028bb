package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

// credentialName is the name of the systemd credential that holds the master key.
const credentialName = "master-key"

// keySource is where an appliance reads its master key. Each start notes it, so
// that commands on the host, which have neither its flags nor its environment,
// work on the same file.
type keySource struct {
	Path string `json:"path"`
	// Credential says that the file is systemd's copy of another.
	Credential bool `json:"credential,omitempty"`
}

// chooseKeySource takes keyFile, else the credential, else the data directory's file.
func chooseKeySource(dir dataDir, keyFile string) (keySource, error) {
	credentials := os.Getenv("CREDENTIALS_DIRECTORY")
	if keyFile == "" {
		keyFile = dir.masterKey()
		if credentials != "" {
			credential := filepath.Join(credentials, credentialName)
			if _, err := os.Lstat(credential); !errors.Is(err, fs.ErrNotExist) {
				keyFile = credential
			}
		}
	}
	path, err := filepath.Abs(keyFile)
	return keySource{Path: path, Credential: credentials != "" && strings.HasPrefix(path, filepath.Clean(credentials)+"/")}, err
}

func (d dataDir) lastKeySource() (keySource, error) {
	var source keySource
	data, err := os.ReadFile(d.keySource())
	if errors.Is(err, fs.ErrNotExist) {
		return keySource{Path: d.masterKey()}, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &source)
	}
	if err != nil {
		return source, fmt.Errorf("read %s: %w; start the appliance to write it again", d.keySource(), err)
	}
	return source, nil
}

// noteKeySource writes only on a change, so that a start needs no free disk.
// The data directory's own file needs no note, and so moves with the directory.
func (d dataDir) noteKeySource(source keySource) error {
	if last, err := d.lastKeySource(); err == nil && last == source {
		return nil
	}
	if source == (keySource{Path: d.masterKey()}) {
		return os.Remove(d.keySource())
	}
	data, err := json.Marshal(source)
	if err != nil {
		return err
	}
	return atomicfile.Write(d.keySource(), append(data, '\n'), 0o600)
}

// lockMasterKey waits for its turn among starts and changes of the master key.
// Each reads the key file and then acts on the database, which is only safe
// while no other does.
func (d dataDir) lockMasterKey(ctx context.Context) (unlock func(), err error) {
	lock, err := os.OpenFile(d.keyLock(), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return func() { _ = lock.Close() }, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ctx.Err()
		}
		if err != nil {
			return nil, errors.Join(err, lock.Close())
		}
		time.Sleep(50 * time.Millisecond)
	}
}
