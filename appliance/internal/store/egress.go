package store

import (
	"context"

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
