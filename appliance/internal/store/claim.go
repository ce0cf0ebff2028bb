package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// claimLife is how long an idempotency key is remembered.
const claimLife = 24 * time.Hour

// Claim is an idempotency key and the digest of the request that carried it.
// The zero Claim claims nothing.
type Claim struct {
	Key, Digest string
}

func oldestClaim() int64 { return Now().Add(-claimLife).UnixMicro() }

func (c Claim) insert(ctx context.Context, tx *sql.Tx, o *Object) error {
	if c.Key == "" {
		return nil
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM idempotency_keys WHERE created_at < $1`, oldestClaim()); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4, $5)`, o.TeamID, c.Key, c.Digest, o.ID, Now().UnixMicro())
	return err
}

// Claimed returns the ID of the object that a claim has made, or "" if none.
func (s *Store) Claimed(ctx context.Context, team string, claim Claim) (string, error) {
	var digest, id string
	err := s.reader.QueryRowContext(ctx,
		`SELECT digest, object_id FROM idempotency_keys WHERE team_id = $1 AND name = $2 AND created_at >= $3`,
		team, claim.Key, oldestClaim()).Scan(&digest, &id)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	if err == nil && digest != claim.Digest {
		return "", &api.Error{Code: api.CodeConflict, Field: api.HeaderIdempotencyKey, Message: "was used for a different request; send a new key with each create"}
	}
	return id, err
}
