package store

import (
	"context"
	"database/sql"
	"time"
)

// forgetIndex is for a bucket that may lack what its index has. The parcels that records refer to need no index.
const forgetIndex = `DELETE FROM parcels; DELETE FROM chunks; DELETE FROM damaged_chunks`

// BucketPlace says where an installation's bucket is. Its JSON names are a stored format.
type BucketPlace struct {
	URL      string `json:"url,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
}

// BucketPlace returns where the bucket is, which is zero if there is none.
func (s *Store) BucketPlace(ctx context.Context) (place BucketPlace, err error) {
	err = s.common(ctx, "bucket", &place)
	return place, err
}

// SetBucketPlace records where the bucket is.
func (s *Store) SetBucketPlace(ctx context.Context, place BucketPlace) error {
	return s.setCommon(ctx, "bucket", &place)
}

// HasUploads reports whether the bucket is known to hold anything.
func (s *Store) HasUploads(ctx context.Context) (has bool, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM chunks) OR EXISTS (SELECT 1 FROM parcels WHERE NOT uploading)
		OR EXISTS (SELECT 1 FROM sandboxes WHERE parcel_id <> '') OR EXISTS (SELECT 1 FROM snapshots WHERE parcel_id <> '')
		OR EXISTS (SELECT 1 FROM template_files WHERE parcel_id <> '')`).Scan(&has)
	return has, err
}

// OnlyInBucket counts what no host has the files of.
type OnlyInBucket struct{ Sandboxes, Snapshots int }

// DistrustBucket has the hosts upload again all that they have, and share no
// chunk with an earlier upload. Records keep those uploads until they are
// replaced, since the bucket may have them and a host may never return.
// No appliance may be running. It can be repeated from wherever it was stopped.
func (s *Store) DistrustBucket(ctx context.Context) (left OnlyInBucket, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, forgetIndex+`; UPDATE template_files SET uploaded = FALSE WHERE name IN (SELECT name FROM template_copies)`)
		return err
	})
	if err != nil {
		return left, err
	}
	snapshots, err := s.Snapshots.query(ctx, s.reader, new(clause).and("storage = 'both'"), "")
	if err != nil {
		return left, err
	}
	for _, r := range snapshots {
		if _, err := s.Snapshots.Update(ctx, r.TeamID, r.ID, func(r *Snapshot) error { r.Uploaded = false; return nil }); err != nil {
			return left, err
		}
	}
	sandboxes, err := s.Sandboxes.query(ctx, s.reader, new(clause).and("storage <> 'bucket'"), "")
	if err != nil {
		return left, err
	}
	for _, r := range sandboxes {
		if !r.Uploaded && r.RecoveryPointAt.IsZero() {
			continue
		}
		_, err := s.Sandboxes.Update(ctx, r.TeamID, r.ID, func(r *Sandbox) error {
			r.Uploaded, r.RecoveryPointAt, r.CheckpointDue = false, time.Time{}, r.Controls.Failover
			return nil
		})
		if err != nil {
			return left, err
		}
	}
	const nowhere = "parcel_id <> '' AND (storage = 'bucket' OR host_id IN (SELECT id FROM hosts WHERE removed))"
	err = s.reader.QueryRowContext(ctx, `SELECT (SELECT COUNT(*) FROM sandboxes WHERE state NOT IN ('failed', 'deleting') AND `+nowhere+`),
		(SELECT COUNT(*) FROM snapshots WHERE `+nowhere+`)`).Scan(&left.Sandboxes, &left.Snapshots)
	return left, err
}
