package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/ingle-sh/ingle/appliance/api"
)

// DefaultEgress returns a team's default policy.
func (s *Store) DefaultEgress(ctx context.Context, team string) (rules api.EgressRules, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT default_egress FROM teams WHERE id = $1`, team).Scan(body{&rules})
	return rules, err
}

// SetDefaultEgress replaces a team's default policy.
func (s *Store) SetDefaultEgress(ctx context.Context, team string, rules api.EgressRules) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE teams SET default_egress = $1 WHERE id = $2`, body{&rules}, team)
	return err
}

// EgressCeiling returns the installation's ceiling.
func (s *Store) EgressCeiling(ctx context.Context) (rules api.EgressRules, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT egress_ceiling FROM installation`).Scan(body{&rules})
	return rules, err
}

// SetEgressCeiling replaces the installation's ceiling.
func (s *Store) SetEgressCeiling(ctx context.Context, rules api.EgressRules) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE installation SET egress_ceiling = $1`, body{&rules})
	return err
}

// DeletePolicy deletes a policy and keeps its deny rules for DeletedPolicy.
// They go at a later delete, once no record has the policy's ID in it.
func (s *Store) DeletePolicy(ctx context.Context, p *Policy) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := s.take(ctx, tx, exclusively("deleted policies")); err != nil {
			return err
		}
		unbound := "DELETE FROM deleted_policies WHERE TRUE"
		for _, table := range []string{"sandboxes", "snapshots", "templates"} {
			unbound += " AND NOT EXISTS (SELECT 1 FROM " + table + " WHERE body LIKE '%' || deleted_policies.id || '%')"
		}
		if _, err := tx.ExecContext(ctx, unbound); err != nil {
			return err
		}
		// A write that is binding the policy ends first, so that every later delete sees it.
		if err := s.take(ctx, tx, wholeTeam(p.TeamID)); err != nil {
			return err
		}
		found, err := s.Policies.query(ctx, tx, new(clause).and("id = ?", p.ID), "")
		if err != nil || len(found) == 0 {
			return err
		}
		if last := found[0]; len(last.Deny) > 0 {
			if _, err := tx.ExecContext(ctx, `INSERT INTO deleted_policies (id, name, deny) VALUES ($1, $2, $3)`, last.ID, last.Name, body{&last.Deny}); err != nil {
				return err
			}
		}
		return execAll(ctx, tx, p.ID, `DELETE FROM egress_policies WHERE id = $1`)
	})
}

// DeletedPolicy returns what is left of a deleted policy: its deny rules, if it had any.
func (s *Store) DeletedPolicy(ctx context.Context, id string) (*Policy, error) {
	p := &Policy{Object: Object{ID: id}}
	err := s.reader.QueryRowContext(ctx, `SELECT name, deny FROM deleted_policies WHERE id = $1`, id).Scan(&p.Name, body{&p.Deny})
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return p, err
}
