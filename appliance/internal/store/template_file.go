package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"
)

// TemplateFile is a file that a build made, or an archive. It never changes. There
// are records of them only in an installation with a bucket.
type TemplateFile struct {
	// Name is its path below a host's directory of templates.
	Name   string
	TeamID string
	// TemplateID and BuildID are empty for an archive.
	TemplateID, BuildID string
	Size                int64
	// SHA256 is empty for a layer or a log from before there was a bucket.
	SHA256 string
	// UsedAt is when a request last named it, if it is an archive.
	UsedAt time.Time
	// Parcel is its last upload. Uploaded is false if there is none, or that was found damaged.
	Parcel   Parcel
	Uploaded bool
	// Held says that a host which has not been removed has it.
	Held bool
}

func (s *Store) templateFiles(ctx context.Context, where *clause) (found []*TemplateFile, err error) {
	err = each(ctx, s.reader, func(rows *sql.Rows) error {
		f := &TemplateFile{}
		found = append(found, f)
		return rows.Scan(&f.Name, &f.TeamID, &f.TemplateID, &f.BuildID, &f.Size, &f.SHA256, (*instant)(&f.UsedAt),
			&f.Parcel.ID, (*instant)(&f.Parcel.At), &f.Parcel.SentBytes, &f.Uploaded, &f.Held)
	}, `SELECT name, team_id, template_id, build_id, size, sha256, used_at, parcel_id, uploaded_at, sent_bytes, uploaded,
		EXISTS (SELECT 1 FROM template_copies c JOIN hosts h ON h.id = c.host_id WHERE c.name = f.name AND NOT h.removed)
		FROM template_files f`+where.String()+" ORDER BY name", where.args...)
	return found, err
}

// TemplateFile returns a file's record, or nil if there is none.
func (s *Store) TemplateFile(ctx context.Context, name string) (*TemplateFile, error) {
	found, err := s.templateFiles(ctx, new(clause).and("name = ?", name))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// FilesOfTemplates returns the files of the builds of some templates.
func (s *Store) FilesOfTemplates(ctx context.Context, ids ...string) ([]*TemplateFile, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	args := make([]any, len(ids))
	for i, id := range ids {
		args[i] = id
	}
	return s.templateFiles(ctx, new(clause).and("template_id IN (?"+strings.Repeat(", ?", len(ids)-1)+")", args...))
}

// FilesOfBuilds returns every file that is not an archive.
func (s *Store) FilesOfBuilds(ctx context.Context) ([]*TemplateFile, error) {
	return s.templateFiles(ctx, new(clause).and("template_id <> ''"))
}

// IdleArchives returns the archives that no request has named since a time.
func (s *Store) IdleArchives(ctx context.Context, since time.Time) ([]*TemplateFile, error) {
	return s.templateFiles(ctx, new(clause).and("template_id = '' AND used_at < ?", since.UnixMicro()))
}

const copiesOf = "name IN (SELECT name FROM template_copies WHERE host_id = ?"

// FilesHeldBy returns the files that a host has.
func (s *Store) FilesHeldBy(ctx context.Context, host string) ([]*TemplateFile, error) {
	return s.templateFiles(ctx, new(clause).and(copiesOf+")", host))
}

// FilesToUpload returns the files that a host has and the bucket lacks.
func (s *Store) FilesToUpload(ctx context.Context, host string) ([]*TemplateFile, error) {
	return s.templateFiles(ctx, new(clause).and("NOT uploaded AND "+copiesOf+")", host))
}

// SpareFiles returns the files that a host has fetched and the bucket has.
func (s *Store) SpareFiles(ctx context.Context, host string) ([]*TemplateFile, error) {
	return s.templateFiles(ctx, new(clause).and("uploaded AND "+copiesOf+" AND fetched)", host))
}

// HoldersOf returns the hosts that have a file, other than removed ones.
func (s *Store) HoldersOf(ctx context.Context, name string) ([]*Host, error) {
	return s.hosts(ctx, s.reader, notRemoved().and("id IN (SELECT host_id FROM template_copies WHERE name = ?)", name), "")
}

// HoldFiles records files that a host has made or been sent, all or nothing.
// The record of one that is known changes only in its UsedAt, which never falls.
func (s *Store) HoldFiles(ctx context.Context, host string, files ...*TemplateFile) error {
	// One order for all hosts keeps two from waiting on each other.
	files = slices.SortedFunc(slices.Values(files), func(a, b *TemplateFile) int { return strings.Compare(a.Name, b.Name) })
	return s.write(ctx, func(tx *sql.Tx) error {
		for _, f := range files {
			_, err := tx.ExecContext(ctx, `INSERT INTO template_files (name, team_id, template_id, build_id, size, sha256, used_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
				ON CONFLICT (name) DO UPDATE SET used_at = CASE WHEN excluded.used_at > template_files.used_at THEN excluded.used_at ELSE template_files.used_at END`,
				f.Name, f.TeamID, f.TemplateID, f.BuildID, f.Size, f.SHA256, f.UsedAt.UnixMicro())
			if err == nil {
				_, err = tx.ExecContext(ctx, `INSERT INTO template_copies (name, host_id, fetched) VALUES ($1, $2, FALSE) ON CONFLICT DO NOTHING`, f.Name, host)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// AddCopy records that a host has fetched a file, if that is still on record.
func (s *Store) AddCopy(ctx context.Context, host, name string) error {
	_, err := s.writer.ExecContext(ctx, `INSERT INTO template_copies (name, host_id, fetched)
		SELECT name, CAST($1 AS TEXT), TRUE FROM template_files WHERE name = $2`+s.pinning()+` ON CONFLICT DO NOTHING`, host, name)
	return err
}

// DropCopy records that a host no longer has a file.
func (s *Store) DropCopy(ctx context.Context, host, name string) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM template_copies WHERE host_id = $1 AND name = $2`, host, name)
	return err
}

// SetFileParcel records a file's upload, unless it has a good one.
func (s *Store) SetFileParcel(ctx context.Context, name string, p Parcel) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE template_files SET parcel_id = $1, uploaded_at = $2, sent_bytes = $3, uploaded = TRUE WHERE name = $4 AND NOT uploaded`,
		p.ID, p.At.UnixMicro(), p.SentBytes, name)
	return err
}

// JudgeFileParcel records whether the upload that f has is good, unless another
// has taken its place. A damaged one stays safe from collection until then,
// since the fault may be the reader's.
func (s *Store) JudgeFileParcel(ctx context.Context, f *TemplateFile, good bool) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE template_files SET uploaded = $1 WHERE name = $2 AND parcel_id = $3 AND uploaded_at = $4`,
		good, f.Name, f.Parcel.ID, f.Parcel.At.UnixMicro())
	return err
}

// TouchFile sets a file's UsedAt to now.
func (s *Store) TouchFile(ctx context.Context, name string) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE template_files SET used_at = $1 WHERE name = $2`, Now().UnixMicro(), name)
	return err
}

// ForgetFile deletes a file's record, unless it has been touched since f was read.
func (s *Store) ForgetFile(ctx context.Context, f *TemplateFile) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM template_files WHERE name = $1 AND used_at = $2`, f.Name, f.UsedAt.UnixMicro())
	return err
}

// FileParcels returns the IDs of the parcels that templates and archives refer to, at one instant.
func (s *Store) FileParcels(ctx context.Context) (ids []string, err error) {
	err = each(ctx, s.reader, func(rows *sql.Rows) error {
		ids = append(ids, "")
		return rows.Scan(&ids[len(ids)-1])
	}, `SELECT parcel_id FROM template_files WHERE parcel_id <> ''`)
	return ids, err
}
