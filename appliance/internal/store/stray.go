package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Stray is the files that a sandbox or a snapshot has left on a host. Its JSON
// names are a stored format.
type Stray struct {
	ObjectID string `json:"-"`
	TeamID   string `json:"team_id"`
	// Snapshot tells a snapshot's from a sandbox's.
	Snapshot bool `json:"snapshot,omitempty"`
	// Newer is set if the files may hold work that the sandbox has gone on without.
	Newer *NewerState `json:"newer,omitempty"`
}

// NewerState is what it takes to keep a sandbox's stray files as a snapshot.
type NewerState struct {
	// SnapshotID is chosen ahead, so that the snapshot is made once.
	SnapshotID string   `json:"snapshot_id"`
	Source     Source   `json:"source"`
	AgentKeys  []string `json:"agent_keys,omitempty"`
	Incoming   bool     `json:"incoming,omitempty"`
	// FromHost is as in the recovery that gave the state up.
	FromHost string `json:"from_host"`
}

// putStray keeps an earlier one, since that is of the files that the host still has.
func putStray(ctx context.Context, tx *sql.Tx, host string, stray Stray) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO strays VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, host, stray.ObjectID, body{&stray})
	return err
}

// Strays returns a host's strays, or that of one object if its ID is not empty.
func (s *Store) Strays(ctx context.Context, host, object string) (found []Stray, err error) {
	where := new(clause).and("host_id = ?", host)
	if object != "" {
		where.and("object_id = ?", object)
	}
	err = each(ctx, s.reader, func(rows *sql.Rows) error {
		found = append(found, Stray{})
		stray := &found[len(found)-1]
		return rows.Scan(&stray.ObjectID, body{stray})
	}, "SELECT object_id, body FROM strays"+where.String(), where.args...)
	return found, err
}

// DeleteStray records that a host has dealt with one.
func (s *Store) DeleteStray(ctx context.Context, host, object string) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM strays WHERE host_id = $1 AND object_id = $2`, host, object)
	return err
}

// ErrHostChanged means that a host is no longer in the state that a transfer depends on.
var ErrHostChanged = errors.New("a host's state has changed meanwhile")

// Transfer gives a sandbox to the host to, which may be its own, without its
// files. change makes the record true of that, and returns what to keep of them.
// A sandbox is taken from its host only while that one's lease has lapsed.
func (s *Store) Transfer(ctx context.Context, by string, seen *Sandbox, to string, change func(*Sandbox) (*NewerState, error)) (r *Sandbox, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		if err := s.checkTransfer(ctx, tx, by, seen.HostID, to); err != nil {
			return err
		}
		stray := Stray{ObjectID: seen.ID, TeamID: seen.TeamID}
		r, err = s.Sandboxes.update(ctx, tx, seen.TeamID, seen.ID, func(r *Sandbox) (err error) {
			if r.HostID != seen.HostID || r.Tenure != seen.Tenure {
				return ErrHostChanged
			}
			stray.Newer, err = change(r)
			r.HostID, r.Tenure = to, r.Tenure+1
			return err
		})
		if err != nil {
			return err
		}
		// Even one that was evicted leaves its note, its declared files and its commands' followers.
		return putStray(ctx, tx, seen.HostID, stray)
	})
	return r, err
}

func (s *Store) checkTransfer(ctx context.Context, tx *sql.Tx, by, from, to string) error {
	if by != from {
		// Holding the row orders this before or after a renewal of its lease.
		h, err := s.findHost(ctx, tx, new(clause), from, s.locking())
		if err != nil {
			return err
		}
		if h.Live {
			return ErrHostChanged
		}
	}
	if to == from {
		return nil
	}
	h, err := s.findHost(ctx, tx, notRemoved(), to, "")
	if api.HasCode(err, api.CodeNotFound) || err == nil && (!h.Serves() || h.Draining) {
		return ErrHostChanged
	}
	return err
}

// Stranded returns the sandboxes that other hosts can take from lost ones, those that fail over first.
func (s *Store) Stranded(ctx context.Context) ([]*Sandbox, error) {
	lost := "SELECT id FROM hosts WHERE lease_until <= (SELECT " + s.clock() + ")"
	where := new(clause).and("host_id IN (" + lost + ")").and(
		"(storage <> 'host' OR state IN ('creating', 'failed', 'deleting') OR failover OR host_id IN (SELECT id FROM hosts WHERE removed))")
	return s.Sandboxes.query(ctx, s.reader, where, " ORDER BY "+runs+" DESC, failover DESC")
}

// HostSandboxes returns all of a host's sandboxes, those that run first.
func (s *Store) HostSandboxes(ctx context.Context, host string) ([]*Sandbox, error) {
	return s.Sandboxes.query(ctx, s.reader, new(clause).and("host_id = ?", host), " ORDER BY "+runs+" DESC")
}

// DropSnapshotFiles records that a snapshot's host is to remove its files. With
// forget the snapshot goes too, and otherwise the bucket must have it.
func (s *Store) DropSnapshotFiles(ctx context.Context, seen *Snapshot, forget bool) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		var hadFiles bool
		r, err := s.Snapshots.update(ctx, tx, seen.TeamID, seen.ID, func(r *Snapshot) error {
			hadFiles, r.Away = !r.Away, r.Uploaded
			return nil
		})
		if err == nil && hadFiles && (forget || r.Away) {
			err = putStray(ctx, tx, r.HostID, Stray{ObjectID: r.ID, TeamID: r.TeamID, Snapshot: true})
		}
		if err == nil && forget {
			_, err = tx.ExecContext(ctx, `DELETE FROM snapshots WHERE id = $1`, r.ID)
		}
		return err
	})
}
