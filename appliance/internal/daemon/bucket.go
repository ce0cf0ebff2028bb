package daemon

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func (o BucketOptions) place() store.BucketPlace {
	return store.BucketPlace{URL: strings.TrimRight(o.URL, "/"), Endpoint: strings.TrimRight(o.Endpoint, "/")}
}

func describePlace(p store.BucketPlace) string {
	if p.Endpoint == "" {
		return p.URL
	}
	return p.URL + " at " + p.Endpoint
}

// checkBucket refuses a bucket that is not the installation's, since records
// would then refer to files that are not there. It records the first bucket, and
// on a single host any other until something has been uploaded.
func checkBucket(ctx context.Context, db *store.Store, bucket BucketOptions) error {
	known, err := db.BucketPlace(ctx)
	given := bucket.place()
	if err != nil || known == given {
		return err
	}
	bound := known.URL != ""
	if bound && !db.Shared() {
		if bound, err = db.HasUploads(ctx); err != nil {
			return err
		}
	}
	switch {
	case !bound:
		return db.SetBucketPlace(ctx, given)
	case given.URL == "":
		return fmt.Errorf("the installation has files in %s; set --bucket", describePlace(known))
	}
	return fmt.Errorf("the installation's bucket is %s, and this host's is %s; correct --bucket and --bucket-endpoint, "+
		"or to change the installation's, run `ingle bucket moved`", describePlace(known), describePlace(given))
}

// NewBucket is what BucketMoved did.
type NewBucket struct {
	Place string
	// Needs is what is lost unless its objects were copied.
	Needs store.OnlyInBucket
}

// BucketMoved gives the installation another bucket, which may have any part of
// its objects. No appliance may be running, since it would upload to the old one.
func BucketMoved(ctx context.Context, at Location, bucket BucketOptions) (*NewBucket, error) {
	if bucket.URL == "" {
		return nil, errors.New("name the new bucket in --bucket")
	}
	if err := bucket.check(); err != nil {
		return nil, err
	}
	dir, db, err := at.open(ctx)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	unlock, err := dir.lockStopped()
	if err != nil {
		return nil, err
	}
	defer unlock()
	moved := &NewBucket{Place: describePlace(bucket.place())}
	distrust := func() (err error) {
		if err = checkAllStopped(ctx, db); err == nil {
			moved.Needs, err = db.DistrustBucket(ctx)
		}
		return err
	}
	// A turn is short, so the bulk of the work comes before it.
	if err := distrust(); err != nil {
		return nil, err
	}
	return moved, db.InTurn(ctx, func() error {
		if err := distrust(); err != nil {
			return err
		}
		return db.SetBucketPlace(ctx, bucket.place())
	})
}

func checkAllStopped(ctx context.Context, db *store.Store) error {
	hosts, err := db.AllHosts(ctx)
	var running []string
	for _, host := range hosts {
		if db.Shared() && host.Serves() {
			running = append(running, host.Name)
		}
	}
	if len(running) > 0 {
		return fmt.Errorf("appliances are running on %s; stop them, copy what they have uploaded meanwhile, and run this again", someOf(running))
	}
	return err
}
