package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// notDeleted selects the teams or principals that have not been deleted.
const notDeleted = "name <> id"

// Team is a team's record. Its TeamID is its own ID.
type Team struct {
	Object
	Quota api.Quota `json:"quota,omitzero"`
	// FormerName is set once it is deleted.
	FormerName string `json:"former_name,omitempty"`
}

// Deleted reports whether only the team's audit trail and usage are left.
func (t *Team) Deleted() bool { return t.FormerName != "" }

func teams(ctx context.Context, q querier, where *clause, tail string) (found []*Team, err error) {
	err = each(ctx, q, func(rows *sql.Rows) error {
		t := &Team{}
		found = append(found, t)
		err := rows.Scan(&t.ID, &t.Name, body{t}, (*instant)(&t.CreatedAt), (*instant)(&t.UpdatedAt))
		t.TeamID = t.ID
		return err
	}, "SELECT id, name, body, created_at, updated_at FROM teams"+where.and("id <> ?", BuiltinTeam).String()+tail, where.args...)
	return found, err
}

// findTeam finds a deleted team too, by its ID.
func findTeam(ctx context.Context, q querier, ref string) (*Team, error) {
	found, err := teams(ctx, q, new(clause).naming(ref), "")
	if err == nil && len(found) == 0 {
		err = Missing("team", ref)
	}
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

func liveTeam(ctx context.Context, q querier, ref string) (*Team, error) {
	t, err := findTeam(ctx, q, ref)
	if err == nil && t.Deleted() {
		return nil, Missing("team", ref)
	}
	return t, err
}

// Team returns a team.
func (s *Store) Team(ctx context.Context, ref string) (*Team, error) {
	return liveTeam(ctx, s.reader, ref)
}

// PastOrPresentTeam is Team that also finds a deleted one by its ID.
func (s *Store) PastOrPresentTeam(ctx context.Context, ref string) (*Team, error) {
	return findTeam(ctx, s.reader, ref)
}

// Teams returns a page of the teams, or of the one with an ID if that is not empty.
func (s *Store) Teams(ctx context.Context, only string, page Page) ([]*Team, string, error) {
	where := new(clause).and(notDeleted).and("name > ?", page.After)
	if only != "" {
		where.and("id = ?", only)
	}
	found, err := teams(ctx, s.reader, where, " ORDER BY name"+limitTo(page.Limit+1))
	if err != nil || len(found) <= page.Limit {
		return found, "", err
	}
	return found[:page.Limit], found[page.Limit-1].Name, nil
}

// holdTeam returns a team that no other transaction is writing in, and the body to write back.
func (s *Store) holdTeam(ctx context.Context, tx *sql.Tx, ref string) (*Team, rewritten, error) {
	t, err := liveTeam(ctx, tx, ref)
	if err != nil {
		return nil, nil, err
	}
	if err := s.take(ctx, tx, wholeTeam(t.ID)); err != nil {
		return nil, nil, err
	}
	t = &Team{Object: t.Object}
	stored := s.toRewrite(t)
	if err := tx.QueryRowContext(ctx, `SELECT name, body FROM teams WHERE id = $1`, t.ID).Scan(&t.Name, stored); err != nil {
		return nil, nil, err
	}
	if t.Deleted() {
		return nil, nil, Missing("team", ref)
	}
	return t, stored, nil
}

func putTeam(ctx context.Context, tx *sql.Tx, t *Team, stored rewritten) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO teams (id, name, body, created_at, updated_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET name = excluded.name, body = excluded.body, updated_at = excluded.updated_at`,
		t.ID, t.Name, stored, t.CreatedAt.UnixMicro(), t.UpdatedAt.UnixMicro())
	return explainDuplicate(err, "team", t.Name)
}

// InsertTeam adds a team, and binds to it a claim that was made in the team from.
func (s *Store) InsertTeam(ctx context.Context, t *Team, from string, claim Claim) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := putTeam(ctx, tx, t, body{t}); err != nil {
			return err
		}
		return s.bind(ctx, tx, claim, &Object{ID: t.ID, TeamID: from})
	})
}

// UpdateTeam is Table.Update for a team.
func (s *Store) UpdateTeam(ctx context.Context, ref string, change func(*Team) error) (t *Team, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		var stored rewritten
		if t, stored, err = s.holdTeam(ctx, tx, ref); err != nil {
			return err
		}
		if err := change(t); err != nil {
			return err
		}
		t.UpdatedAt = Now()
		return putTeam(ctx, tx, t, stored)
	})
	return t, err
}

// DeleteTeam deletes a team and its principals, unless it has other objects.
// Its automatic templates expire by themselves.
func (s *Store) DeleteTeam(ctx context.Context, id string) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		t, stored, err := s.holdTeam(ctx, tx, id)
		if err != nil {
			return err
		}
		if left, err := objectsLeft(ctx, tx, id); err != nil {
			return err
		} else if len(left) > 0 {
			return api.Errorf(api.CodeConflict, "team %s still has objects (%s); delete them first", t.Name, strings.Join(left, ", "))
		}
		if err := execAll(ctx, tx, id, endPrincipals("SELECT id FROM principals WHERE team_id = $1")...); err != nil {
			return err
		}
		t.Name, t.FormerName, t.UpdatedAt = t.ID, t.Name, Now()
		return putTeam(ctx, tx, t, stored)
	})
}

func objectsLeft(ctx context.Context, tx *sql.Tx, team string) (left []string, err error) {
	for _, table := range []string{"sandboxes", "snapshots", "secrets", "egress_policies", "templates"} {
		where := new(clause).and("team_id = ?", team)
		if table == "templates" {
			where.and("NOT automatic")
		}
		var count int
		if err := tx.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+table+where.String(), where.args...).Scan(&count); err != nil {
			return nil, err
		}
		if count > 0 {
			left = append(left, fmt.Sprintf("%s: %d", strings.ReplaceAll(table, "_", " "), count))
		}
	}
	return left, nil
}
