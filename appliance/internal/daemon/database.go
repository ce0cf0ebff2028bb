package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// retryDatabaseEvery is the pause between a start's attempts to reach a fleet's database.
const retryDatabaseEvery = time.Second

// openDatabase opens the database for a start, and brings its schema up to date.
func openDatabase(ctx context.Context, opts Options, door *door, notify func(string), log *slog.Logger) (*store.Store, error) {
	if opts.Database.Shared() {
		return awaitDatabase(ctx, opts.Database, door, notify, log)
	}
	dir := dataDir(opts.DataDir)
	// A first start has nothing to inspect, and Open says what else is wrong.
	summary, _ := store.Inspect(ctx, dir.database())
	door.update(func(s *doorState) { s.installation = summary.InstallationID })
	if summary.Outdated {
		dir.backUpBeforeUpgrade(ctx, opts.Version, log)
	}
	return store.Open(ctx, dir.database())
}

// awaitDatabase waits for as long as a fleet's database does not answer. One
// that answers with a refusal ends the start.
func awaitDatabase(ctx context.Context, database DatabaseOptions, door *door, notify func(string), log *slog.Logger) (*store.Store, error) {
	u, err := database.read()
	if err != nil {
		return nil, err
	}
	defer door.update(func(s *doorState) { s.noDatabase = false })
	for logged := (time.Time{}); ; {
		db, err := store.OpenPostgres(ctx, u.String())
		if err == nil || ctx.Err() != nil || !store.IsUnavailable(err) {
			return db, err
		}
		if time.Since(logged) > time.Minute {
			logged = time.Now()
			log.Warn("waiting for the database; running sandboxes are left as they are", "cause", err)
		}
		door.stall()
		notify("EXTEND_TIMEOUT_USEC=1200000000")
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(retryDatabaseEvery):
		}
	}
}

// Location is where a command on the host finds the installation.
type Location struct {
	DataDir  string
	Database DatabaseOptions
}

// open opens the database for a command. Only a start migrates it, since an
// older appliance may be running.
func (l Location) open(ctx context.Context) (dataDir, *store.Store, error) {
	dir, err := installedDataDir(l.DataDir)
	if err != nil {
		return "", nil, err
	}
	id, err := dir.checkSetUp(l.Database)
	if err != nil {
		return "", nil, err
	}
	if !id.inFleet() {
		db, err := dir.openForCommand(ctx)
		return dir, db, err
	}
	db, err := l.Database.openForCommand(ctx)
	if err != nil {
		return "", nil, err
	}
	record, err := db.Installation(ctx)
	if err == nil {
		err = id.check(dir, record)
	}
	if err != nil {
		return "", nil, errors.Join(err, db.Close())
	}
	return dir, db, nil
}

var errOutdated = errors.New("the database is of an earlier release; start the appliance with this one first")

func (o DatabaseOptions) openForCommand(ctx context.Context) (*store.Store, error) {
	u, err := o.read()
	if err != nil {
		return nil, err
	}
	if summary, err := store.InspectPostgres(ctx, u.String()); err == nil && summary.Outdated && summary.InstallationID != "" {
		return nil, errOutdated
	}
	return store.OpenPostgres(ctx, u.String())
}

func (d dataDir) openForCommand(ctx context.Context) (*store.Store, error) {
	if summary, err := store.Inspect(ctx, d.database()); err == nil && summary.Outdated {
		return nil, errOutdated
	}
	return store.Open(ctx, d.database())
}

// ResetKey replaces the operator's API key, and returns the file that has the
// new one. The appliance may be running.
func ResetKey(ctx context.Context, at Location) (string, error) {
	dir, db, err := at.open(ctx)
	if err != nil {
		return "", err
	}
	defer db.Close()
	return dir.apiKey(), db.InTurn(ctx, func() error { return auth.ResetKey(ctx, db, dir.apiKey()) })
}

// writeFirstKey gives an installation that has never had a key its first.
func writeFirstKey(ctx context.Context, db *store.Store, dir dataDir, log *slog.Logger) error {
	if has, err := db.HasKeys(ctx); err != nil || has {
		return err
	}
	if err := auth.ResetKey(ctx, db, dir.apiKey()); err != nil {
		return fmt.Errorf("write the first API key: %w", err)
	}
	log.Info("wrote the first API key", "file", dir.apiKey())
	return nil
}
