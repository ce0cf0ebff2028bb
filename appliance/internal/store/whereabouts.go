package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Parcel is a set of files in the bucket. Its JSON names are a stored format.
type Parcel struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
	// SentBytes leaves out what the bucket already had.
	SentBytes int64 `json:"sent_bytes"`
}

// Storage describes files for the API. p is nil unless they are uploaded.
func (p *Parcel) Storage(savedHere bool) api.Storage {
	if p == nil {
		return api.Storage{SavedHere: savedHere}
	}
	return api.Storage{SavedHere: savedHere, Uploaded: true, UploadedAt: &p.At, UploadedBytes: p.SentBytes}
}

// VMM is what saved memory needs of a host.
type VMM struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	CPU     string `json:"cpu"`
}

// Upload is a sandbox's state in the bucket, with all that its record must say of those files.
type Upload struct {
	Parcel Parcel `json:"parcel"`
	// SavedAt is when its guest last ran.
	SavedAt   time.Time `json:"saved_at"`
	HasMemory bool      `json:"has_memory"`
	Unflushed bool      `json:"unflushed,omitempty"`
	VMM       VMM       `json:"vmm,omitzero"`
	Origin    Origin    `json:"origin"`
	Size      api.Size  `json:"size"`
	Applied   Applied   `json:"applied,omitzero"`
	// SetupVersion is that of the last setup script that had succeeded.
	SetupVersion *int `json:"setup_version,omitempty"`
}

// Whereabouts says where the files of a sandbox or a snapshot are.
type Whereabouts struct {
	// Upload is the last that was made, and Uploaded says that the files have not changed since.
	Upload   *Upload `json:"upload,omitempty"`
	Uploaded bool    `json:"uploaded,omitempty"`
	// Away says that the record's host does not have them. It implies Uploaded, unless the sandbox has failed or is being deleted.
	Away bool `json:"away,omitempty"`
	// RestedAt is when the host and the bucket came to have the same.
	RestedAt time.Time `json:"rested_at,omitzero"`
	// StoredBytes is what they took on a host when the record was written.
	StoredBytes int64 `json:"stored_bytes,omitempty"`
}

// Storage describes the files for the API.
func (w *Whereabouts) Storage() api.Storage {
	if !w.Uploaded {
		return api.Storage{SavedHere: !w.Away}
	}
	return w.Upload.Parcel.Storage(!w.Away)
}

func (w *Whereabouts) storageColumns() []column {
	storage, parcel, restedAt := "host", "", int64(0)
	if w.Upload != nil {
		parcel = w.Upload.Parcel.ID
	}
	if w.Away {
		storage = "bucket"
	} else if w.Uploaded {
		storage, restedAt = "both", w.RestedAt.UnixMicro()
	}
	return []column{{"storage", copied{storage}}, {"parcel_id", copied{parcel}}, {"rested_at", copied{restedAt}}}
}

// NotUploaded returns a host's snapshots, newest first, and its paused and
// stopped sandboxes, that the bucket does not have.
func (s *Store) NotUploaded(ctx context.Context, host string) ([]*Snapshot, []*Sandbox, error) {
	where := func() *clause { return new(clause).and("host_id = ? AND storage = 'host'", host) }
	snapshots, err := s.Snapshots.query(ctx, s.reader, where(), " ORDER BY created_at DESC")
	if err != nil {
		return nil, nil, err
	}
	sandboxes, err := s.Sandboxes.query(ctx, s.reader, where().and("state IN ('paused', 'stopped')"), " ORDER BY updated_at")
	return snapshots, sandboxes, err
}

// Rested returns a host's snapshots and sandboxes that the bucket has had, unchanged, since a time.
func (s *Store) Rested(ctx context.Context, host string, since time.Time) ([]*Snapshot, []*Sandbox, error) {
	where := func() *clause {
		return new(clause).and("host_id = ? AND storage = 'both' AND rested_at <= ?", host, since.UnixMicro())
	}
	snapshots, err := s.Snapshots.query(ctx, s.reader, where(), "")
	if err != nil {
		return nil, nil, err
	}
	sandboxes, err := s.Sandboxes.query(ctx, s.reader, where(), "")
	return snapshots, sandboxes, err
}

// StateParcels returns the IDs of the parcels that sandboxes and snapshots refer to, at one instant.
func (s *Store) StateParcels(ctx context.Context) (ids []string, err error) {
	err = each(ctx, s.reader, func(rows *sql.Rows) error {
		ids = append(ids, "")
		return rows.Scan(&ids[len(ids)-1])
	}, `SELECT parcel_id FROM sandboxes WHERE parcel_id <> '' UNION SELECT parcel_id FROM snapshots WHERE parcel_id <> ''`)
	return ids, err
}
