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
		var exists bool
		var count int
		err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM sandboxes WHERE id = $1), (SELECT COUNT(*) FROM sandbox_tokens WHERE sandbox_id = $1)`,
			t.SandboxID).Scan(&exists, &count)
		switch {
		case err != nil:
			return err
		case !exists:
			return api.Errorf(api.CodeNotFound, "no sandbox has the ID %s", t.SandboxID)
		case count >= api.MaxTokens:
			return api.Errorf(api.CodeConflict, "the sandbox has %d tokens that have not expired, which is the limit; revoke some, or give them shorter lives", count)
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO sandbox_tokens (id, sandbox_id, principal_id, sha256, expires_at) VALUES ($1, $2, $3, $4, $5)`,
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
		`SELECT p.id, p.team_id, t.sandbox_id FROM sandbox_tokens t JOIN principals p ON p.id = t.principal_id WHERE t.sha256 = $1 AND t.expires_at > $2`,
		digest, Now().UnixMicro()).Scan(&p.ID, &p.TeamID, &p.OnlySandbox)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &p, err
}
