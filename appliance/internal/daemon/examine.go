package daemon

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/bucket"
	"github.com/ingle-sh/ingle/appliance/internal/doctor"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// examinePatience is how long the database and the bucket each get to answer.
const examinePatience = 20 * time.Second

// Examine is doctor.Examine for the database and the bucket, if they are set. It changes neither.
func Examine(ctx context.Context, at Location, b BucketOptions, report func(doctor.Finding)) {
	dir := dataDir(at.DataDir)
	id, err := dir.checkSetUp(at.Database)
	// Another user than root cannot read the directory, and has been told so.
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		report(doctor.Judge("records", doctor.Missing, "", err))
	}
	var summary store.Summary
	if at.Database.Shared() {
		if summary, err = at.Database.examine(ctx); err == nil && summary.InstallationID != "" {
			err = id.check(dir, &store.Installation{ID: summary.InstallationID})
		} else if err == nil {
			err = id.check(dir, nil)
		}
		report(doctor.Judge("database", doctor.Missing, "PostgreSQL answers; its installation: "+cmp.Or(summary.InstallationID, "none yet"), err))
	} else if b.URL != "" {
		summary, _ = store.Inspect(ctx, dir.database()) // there is none before the first start
	}
	if err := b.check(); err != nil {
		report(doctor.Judge("bucket", doctor.Missing, "", err))
	} else if b.URL != "" {
		// An appliance runs while its bucket is down.
		report(doctor.Judge("bucket", doctor.Warning, describePlace(b.place())+" can be listed", b.examine(ctx, summary.InstallationID)))
	} else if at.Database.Shared() {
		report(doctor.Judge("bucket", doctor.Missing, "", errFleetNeedsBucket))
	}
}

func (o DatabaseOptions) examine(ctx context.Context) (store.Summary, error) {
	ctx, cancel := context.WithTimeout(ctx, examinePatience)
	defer cancel()
	u, err := o.read()
	if err != nil {
		return store.Summary{}, err
	}
	return store.InspectPostgres(ctx, u.String())
}

func (o BucketOptions) examine(ctx context.Context, installationID string) error {
	ctx, cancel := context.WithTimeout(ctx, examinePatience)
	defer cancel()
	client, err := bucket.Open(ctx, bucket.Config{URL: o.URL, Endpoint: o.Endpoint, Folder: cmp.Or(installationID, "doctor")})
	if err != nil {
		return err
	}
	defer client.Close()
	enough := errors.New("one page is enough")
	if err := client.List(ctx, "", func([]bucket.Entry) error { return enough }); !errors.Is(err, enough) {
		return err
	}
	return nil
}
