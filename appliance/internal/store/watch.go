package store

import (
	"context"
	"database/sql"
)

// Watches are a fleet's alone, so this SQL is PostgreSQL's. Each write returns
// when its context ends, whether or not it has happened.

// stampOfSubject is a digest of all that a guest's grants take from w.subject.
const stampOfSubject = `md5(concat_ws('/',
	(SELECT md5(name || body || owner_id) FROM secrets WHERE id = w.subject),
	(SELECT string_agg(id, ',' ORDER BY id) FROM grants WHERE secret_id = w.subject),
	(SELECT md5(name || body) FROM egress_policies WHERE id = w.subject),
	(SELECT default_egress FROM teams WHERE id = w.subject),
	(SELECT egress_ceiling FROM installation WHERE w.subject = '*')))`

// Watch is a host's interest in a secret, a policy, a team or the ceiling, as it was at one instant.
type Watch struct {
	Subject   string
	Announced int64
	Stamp     string
	// Behind says that the subject has changed since the host last applied it.
	Behind bool
}

// AddWatches has a host told of the changes to subjects from now on.
func (s *Store) AddWatches(ctx context.Context, host string, subjects []string) error {
	return s.execOrGiveUp(ctx, `INSERT INTO watches (host_id, subject, stamp)
		SELECT $1, w.subject, `+stampOfSubject+` FROM json_array_elements_text($2) AS w (subject) ON CONFLICT DO NOTHING`, host, body{&subjects})
}

// RemoveWatches undoes AddWatches.
func (s *Store) RemoveWatches(ctx context.Context, host string, subjects []string) error {
	return s.execOrGiveUp(ctx, `DELETE FROM watches WHERE host_id = $1 AND subject IN (SELECT json_array_elements_text($2))`, host, body{&subjects})
}

// Watches returns all of a host's. It finds a change even if that was never announced.
func (s *Store) Watches(ctx context.Context, host string) ([]Watch, error) {
	return s.watches(ctx, host, "")
}

// AnnouncedWatches returns those of a host's that an announcement has put behind. It reads far less than Watches.
func (s *Store) AnnouncedWatches(ctx context.Context, host string) ([]Watch, error) {
	return s.watches(ctx, host, " AND applied < announced")
}

func (s *Store) watches(ctx context.Context, host, condition string) (found []Watch, err error) {
	err = each(ctx, s.reader, func(rows *sql.Rows) error {
		var w Watch
		var applied string
		err := rows.Scan(&w.Subject, &w.Announced, &w.Behind, &applied, &w.Stamp)
		w.Behind = w.Behind || w.Stamp != applied
		found = append(found, w)
		return err
	}, `SELECT subject, announced, applied < announced, stamp, `+stampOfSubject+` FROM watches w WHERE host_id = $1`+condition, host)
	return found, err
}

// ApplyWatch records that a host has in force what was read after w was.
func (s *Store) ApplyWatch(ctx context.Context, host string, w Watch) error {
	return s.execOrGiveUp(ctx, `UPDATE watches SET applied = LEAST($3, announced), stamp = $4 WHERE host_id = $1 AND subject = $2`,
		host, w.Subject, w.Announced, w.Stamp)
}

// Announcement is the count that each host's watch of a subject reached with one change.
type Announcement struct {
	subject string
	counts  map[string]int64
}

// Announce tells the hosts that watch a subject that it has changed. The one
// that it is from is told too, so that its stamp follows, but is not waited for.
func (s *Store) Announce(ctx context.Context, from, subject string) (Announcement, error) {
	a := Announcement{subject: subject, counts: map[string]int64{}}
	// The order keeps two announcements from waiting for each other.
	err := s.writeOrGiveUp(ctx, func(tx *sql.Tx) error {
		return each(ctx, tx, func(rows *sql.Rows) error {
			var host string
			var count int64
			err := rows.Scan(&host, &count)
			a.counts[host] = count
			return err
		}, `UPDATE watches SET announced = announced + 1 WHERE subject = $1 AND host_id IN
		(SELECT host_id FROM watches WHERE subject = $1 ORDER BY host_id FOR UPDATE) RETURNING host_id, announced`, subject)
	})
	if err != nil {
		return Announcement{}, err
	}
	delete(a.counts, from)
	return a, nil
}

// YetToApply returns the names of the hosts that serve and have not applied an announcement.
func (s *Store) YetToApply(ctx context.Context, a Announcement) (names []string, err error) {
	if len(a.counts) == 0 {
		return nil, nil
	}
	hosts, err := s.hosts(ctx, s.reader, new(clause).and(`id IN (SELECT host_id FROM watches
		JOIN json_each_text(?) AS told (host_id, count) USING (host_id)
		WHERE subject = ? AND applied < LEAST(CAST(told.count AS BIGINT), announced))`, body{&a.counts}, a.subject), " ORDER BY name")
	for _, h := range hosts {
		if h.Serves() {
			names = append(names, h.Name)
		}
	}
	return names, err
}
