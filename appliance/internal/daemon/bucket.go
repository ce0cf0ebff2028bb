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
		"or if you have copied all of its objects there, run `ingle bucket moved`", describePlace(known), describePlace(given))
}

// BucketMoved records that the installation's objects are now in a bucket, and
// describes that. No appliance may be running, since it would upload to the old one.
func BucketMoved(ctx context.Context, at Location, bucket BucketOptions) (string, error) {
	if bucket.URL == "" {
		return "", errors.New("name the bucket that has the objects now, in --bucket")
	}
	if err := bucket.check(); err != nil {
		return "", err
	}
	dir, db, err := at.open(ctx)
	if err != nil {
		return "", err
	}
	defer db.Close()
	unlock, err := dir.lockStopped()
	if err != nil {
		return "", err
	}
	defer unlock()
	return describePlace(bucket.place()), db.InTurn(ctx, func() error {
		hosts, err := db.AllHosts(ctx)
		if err != nil {
			return err
		}
		var running []string
		for _, host := range hosts {
			if db.Shared() && host.Serves() {
				running = append(running, host.Name)
			}
		}
		if len(running) > 0 {
			return fmt.Errorf("appliances are running on %s; stop them, copy what they have uploaded meanwhile, and run this again", someOf(running))
		}
		return db.SetBucketPlace(ctx, bucket.place())
	})
}
