package store

import (
	"context"
	"database/sql"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Principal is the record of a person or a service.
type Principal struct {
	Object
	Kind     string `json:"kind"`
	Disabled bool   `json:"-"`
}

func (p *Principal) columns() []column {
	return append(p.Object.columns(), column{"disabled", &p.Disabled})
}

// endCredentials ends for good what the principals that a query selects were
// let in with, but for their keys and trusts. The tokens of their sandboxes go
// whoever made them, since those are what a sandbox's owner is handed.
func endCredentials(principals string) []string {
	owned := "SELECT id FROM sandboxes WHERE owner_id IN (" + principals + ")"
	return []string{
		"DELETE FROM sessions WHERE authority_id IN (SELECT id FROM authorities WHERE principal_id IN (" + principals + "))",
		"DELETE FROM previews WHERE principal_id IN (" + principals + ")",
		"DELETE FROM preview_tokens WHERE principal_id IN (" + principals + ") OR preview_id IN (SELECT id FROM previews WHERE sandbox_id IN (" + owned + "))",
		"DELETE FROM sandbox_tokens WHERE principal_id IN (" + principals + ") OR sandbox_id IN (" + owned + ")",
	}
}

// endPrincipals deletes the principals that a query selects.
func endPrincipals(principals string) []string {
	statements := endCredentials(principals)
	for _, table := range []string{"keys", "oidc_trusts", "grants"} {
		statements = append(statements, "DELETE FROM "+table+" WHERE principal_id IN ("+principals+")")
	}
	return append(statements, "UPDATE principals SET name = id, disabled = TRUE WHERE id IN ("+principals+")")
}

func (s *Store) followPrincipal(ctx context.Context, tx *sql.Tx, before, p *Principal) error {
	if before == nil || before.Disabled || !p.Disabled {
		return nil
	}
	if err := s.holdAccessOf(ctx, tx, p.ID); err != nil {
		return err
	}
	return execAll(ctx, tx, p.ID, endCredentials("$1")...)
}

// DeletePrincipal deletes a principal with its keys, trusts and grants. What it owns stays.
func (s *Store) DeletePrincipal(ctx context.Context, id string) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := s.holdAccessOf(ctx, tx, id); err != nil {
			return err
		}
		return execAll(ctx, tx, id, endPrincipals("$1")...)
	})
}

func checkPrincipalExists(ctx context.Context, tx *sql.Tx, id string) error {
	var exists bool
	err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM principals WHERE id = $1 AND `+notDeleted+`)`, id).Scan(&exists)
	if err == nil && !exists {
		return api.Invalid("principal", "has just been deleted; name another")
	}
	return err
}

// BindHolder binds the reference in a request's field principal.
func (s *Store) BindHolder(ctx context.Context, team, ref string) (Holder, error) {
	p, err := s.Principals.Resolve(ctx, team, ref, "principal")
	if err != nil {
		return Holder{}, err
	}
	return Holder{Principal: ref, PrincipalID: p.ID, PrincipalName: p.Name}, nil
}
