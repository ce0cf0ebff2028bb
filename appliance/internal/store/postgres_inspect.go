package store

import (
	"context"
	"io/fs"
)

// InspectPostgres is Inspect for a fleet's database, which it leaves as it is.
// It leaves out MasterKeyID, and all of it is zero for a database that no host has opened.
func InspectPostgres(ctx context.Context, url string) (summary Summary, err error) {
	config, err := parseURL(url)
	if err != nil {
		return summary, err
	}
	s := &Store{shared: true, reader: pool(config, 1, nil)}
	defer s.reader.Close()
	var opened bool
	if err = s.checkServer(ctx); err == nil {
		err = s.reader.QueryRowContext(ctx, `SELECT to_regclass('migrations') IS NOT NULL`).Scan(&opened)
	}
	if !opened {
		return summary, err
	}
	known, err := fs.Glob(migrations, "migrations/*.sql")
	if err == nil {
		err = s.reader.QueryRowContext(ctx, `SELECT COALESCE((SELECT id FROM installation), ''), MAX(version) FROM migrations`).Scan(&summary.InstallationID, &summary.Schema)
	}
	summary.Outdated = summary.Schema < len(known)
	return summary, err
}
