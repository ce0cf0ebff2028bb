package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const identityVersion = 1

// identity says which host of which fleet a data directory is. A single host has
// none, since its database says so.
type identity struct {
	Version        int    `json:"version"`
	HostID         string `json:"host_id"`
	InstallationID string `json:"installation_id"`
}

// readIdentity returns zero unless the directory belongs to a fleet.
func (d dataDir) readIdentity() (id identity, err error) {
	data, err := os.ReadFile(d.identity())
	if errors.Is(err, fs.ErrNotExist) {
		return id, nil
	}
	if err != nil {
		return id, err
	}
	err = json.Unmarshal(data, &id)
	if id.Version > identityVersion {
		return id, fmt.Errorf("%s has version %d, and this release knows %d; run a newer release", d.identity(), id.Version, identityVersion)
	}
	if err != nil || id.Version != identityVersion || !api.IsID(id.HostID) || !api.IsID(id.InstallationID) {
		return id, fmt.Errorf(`%s is damaged; write it as {"version":1,"host_id":"ID","installation_id":"ID"}, with the IDs from `+
			"`ingle host get` and `ingle status`", d.identity())
	}
	return id, nil
}

func (d dataDir) writeIdentity(hostID, installationID string) error {
	data, _ := json.Marshal(identity{identityVersion, hostID, installationID}) // strings always encode
	return atomicfile.Write(d.identity(), append(data, '\n'), 0o644)
}

func (id identity) inFleet() bool { return id != identity{} }

// check refuses a database that is not that of the directory's fleet. record is nil if it is empty.
func (id identity) check(dir dataDir, record *store.Installation) error {
	switch {
	case !id.inFleet():
		return nil
	case record == nil:
		return fmt.Errorf("%s belongs to installation %s, and the database is empty; name that installation's database in --database-url, restore it from a backup, or choose an empty --data-dir",
			dir, id.InstallationID)
	case record.ID != id.InstallationID:
		return fmt.Errorf("%s belongs to installation %s, and the database to %s; name the right one in --database-url, or choose an empty --data-dir",
			dir, id.InstallationID, record.ID)
	}
	return nil
}

func (d dataDir) hasDatabase() bool {
	info, err := os.Stat(d.database())
	return err == nil && info.Size() > 0
}

// checkSetUp refuses a directory whose records are not in the kind of database
// that the settings name, since a start removes what its database does not know.
func (d dataDir) checkSetUp(database DatabaseOptions) (identity, error) {
	id, err := d.readIdentity()
	switch {
	case err != nil:
	case id.inFleet() && d.hasDatabase():
		err = fmt.Errorf("the move of %s to a fleet was interrupted; run `ingle fleet init` again, or remove %s to stay a single host", d, d.identity())
	case id.inFleet() && !database.Shared():
		err = fmt.Errorf("%s belongs to a fleet, whose records are in PostgreSQL; set --database-url or --database-url-file", d)
	case database.Shared() && d.hasDatabase():
		err = fmt.Errorf("%s has a single host's records; move them into an empty database with `ingle fleet init`, or join a fleet with an empty --data-dir", d)
	case !id.inFleet():
		err = d.checkDatabase()
		if err != nil && database.Shared() {
			err = fmt.Errorf("%s holds an appliance's files, and no %s to say whose; put that back, or choose an empty --data-dir", d, identityFile)
		}
	}
	return id, err
}

// checkSingleHost is for backup and restore.
func (d dataDir) checkSingleHost() error {
	id, err := d.readIdentity()
	if err == nil && id.inFleet() {
		err = fmt.Errorf("%s belongs to a fleet, whose records are in PostgreSQL; use PostgreSQL's own backups, and keep a copy of the master key", d)
	}
	return err
}
