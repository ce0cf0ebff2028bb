package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/google/uuid"
)

// Principal is a person or service in a team.
type Principal struct {
	ID, TeamID, Name string
	// These are set if the call was made with a token. OnlySandbox is its sandbox's ID.
	OnlySandbox, TokenID string
	TokenExpiresAt       time.Time
}

// HasKeys reports whether there is any API key.
func (s *Store) HasKeys(ctx context.Context) (has bool, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM api_keys)`).Scan(&has)
	return has, err
}

// ReplaceKeys makes one key, given by its digest, the only one of a principal,
// which is created if need be. The tokens that it has made end.
func (s *Store) ReplaceKeys(ctx context.Context, team, principal, digest string) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		var id string
		err := tx.QueryRowContext(ctx,
			`INSERT INTO principals VALUES ($1, $2, $3) ON CONFLICT (team_id, name) DO UPDATE SET name = excluded.name RETURNING id`,
			uuid.NewString(), team, principal).Scan(&id)
		if err != nil {
			return err
		}
		for _, table := range []string{"api_keys", "sandbox_tokens", "preview_tokens"} {
			if _, err := tx.ExecContext(ctx, "DELETE FROM "+table+" WHERE principal_id = $1", id); err != nil {
				return err
			}
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO api_keys VALUES ($1, $2, $3, $4)`, uuid.NewString(), id, digest, Now().UnixMicro())
		return err
	})
}

// KeyHolder returns who holds the key with a digest, or nil.
func (s *Store) KeyHolder(ctx context.Context, digest string) (*Principal, error) {
	var p Principal
	err := s.reader.QueryRowContext(ctx,
		`SELECT p.id, p.team_id, p.name FROM api_keys k JOIN principals p ON p.id = k.principal_id WHERE k.sha256 = $1`, digest).Scan(&p.ID, &p.TeamID, &p.Name)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &p, err
}
