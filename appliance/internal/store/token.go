package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Token is the record of a key that is limited to one sandbox.
type Token struct {
	ID, SandboxID, PrincipalID, Digest string
	ExpiresAt                          time.Time
}

// InsertToken adds a token, and drops those of its sandbox that have expired.
func (s *Store) InsertToken(ctx context.Context, t Token) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM sandbox_tokens WHERE sandbox_id = $1 AND expires_at <= $2`, t.SandboxID, Now().UnixMicro()); err != nil {
			return err
		}
		if err := checkRoom(ctx, tx, room{"sandboxes", "sandbox_tokens", "sandbox_id", t.SandboxID, api.MaxTokens}, "the sandbox "+tooManyTokens); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO sandbox_tokens (id, sandbox_id, principal_id, sha256, expires_at) VALUES ($1, $2, $3, $4, $5)`,
			t.ID, t.SandboxID, t.PrincipalID, t.Digest, t.ExpiresAt.UnixMicro())
		return err
	})
}

// DeleteToken removes a sandbox's token, if it has that one.
func (s *Store) DeleteToken(ctx context.Context, sandbox, id string) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM sandbox_tokens WHERE sandbox_id = $1 AND id = $2`, sandbox, id)
	return err
}

// TokenHolder returns who holds the token with a digest, or nil if there is
// none that has not expired.
func (s *Store) TokenHolder(ctx context.Context, digest string) (*Principal, error) {
	var p Principal
	err := s.reader.QueryRowContext(ctx,
		`SELECT p.id, p.team_id, p.name, t.sandbox_id, t.id, t.expires_at
		FROM sandbox_tokens t JOIN principals p ON p.id = t.principal_id WHERE t.sha256 = $1 AND t.expires_at > $2`,
		digest, Now().UnixMicro()).Scan(&p.ID, &p.TeamID, &p.Name, &p.OnlySandbox, &p.TokenID, (*instant)(&p.TokenExpiresAt))
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &p, err
}
