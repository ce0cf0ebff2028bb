package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// maxSessions is how many live sessions a key or a trust can have.
const maxSessions = 10000

// Token is the record of a session, or of a token for a sandbox or a preview.
type Token struct {
	ID, Digest string
	ExpiresAt  time.Time
}

// InsertToken adds a sandbox's token, and drops those of its others that have expired.
func (s *Store) InsertToken(ctx context.Context, maker Caller, sandbox string, t Token) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := s.holdSandbox(ctx, tx, sandbox, maker.HomeTeamID); err != nil {
			return err
		}
		if err := makeTokenRoom(ctx, tx, maker, room{"sandboxes", "sandbox_tokens", "sandbox_id", sandbox, api.MaxTokens}, "the sandbox "+tooManyTokens); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO sandbox_tokens VALUES ($1, $2, $3, $4, $5, $6)`,
			t.ID, sandbox, maker.ID, t.Digest, t.ExpiresAt.UnixMicro(), maker.AuthorityID)
		return err
	})
}

// DeleteToken removes a sandbox's token, if it has that one.
func (s *Store) DeleteToken(ctx context.Context, sandbox *Sandbox, id string) error {
	return s.deleteToken(ctx, sandbox, "sandbox_tokens", new(clause).and("sandbox_id = ? AND id = ?", sandbox.ID, id))
}

// deleteToken lets a sandbox's grantee remove only a token of their own making.
func (s *Store) deleteToken(ctx context.Context, sandbox *Sandbox, table string, where *clause) error {
	user := UserOf(ctx)
	grantee := user != "" && user != sandbox.OwnerID
	if grantee {
		where.and("principal_id = ?", user)
	}
	var deleted bool
	err := s.write(ctx, func(tx *sql.Tx) (err error) {
		if err = s.holdSandbox(ctx, tx, sandbox.ID); err == nil {
			deleted, err = touches(tx.ExecContext(ctx, "DELETE FROM "+table+where.String(), where.args...))
		}
		return err
	})
	if err != nil || deleted || !grantee {
		return err
	}
	return api.Errorf(api.CodeForbidden, "a grant lets you revoke only the tokens that you made, and that is none of them; ask the owner or an admin")
}

// endHandedTokens ends, when a sandbox gets another owner, the tokens that the
// earlier one may have been handed. Those of either's own making go by their reach.
func endHandedTokens(ctx context.Context, tx *sql.Tx, before, s *Sandbox) error {
	if before.OwnerID == s.OwnerID {
		return nil
	}
	for _, tokens := range []string{"sandbox_tokens WHERE sandbox_id = $1", "preview_tokens WHERE preview_id IN (SELECT id FROM previews WHERE sandbox_id = $1)"} {
		if _, err := tx.ExecContext(ctx, "DELETE FROM "+tokens+" AND principal_id NOT IN ($2, $3)", s.ID, before.OwnerID, s.OwnerID); err != nil {
			return err
		}
	}
	return nil
}

// InsertSession adds a session, and drops those of its authority that have expired.
func (s *Store) InsertSession(ctx context.Context, maker Caller, t Token) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := s.take(ctx, tx, inTeam(maker.HomeTeamID)); err != nil {
			return err
		}
		if err := s.holdRow(ctx, tx, "authorities", maker.AuthorityID); err != nil {
			return err
		}
		err := makeTokenRoom(ctx, tx, maker, room{"authorities", "sessions", "authority_id", maker.AuthorityID, maxSessions},
			"the key or trust has %d sessions that have not expired, which is the limit; give them shorter lives")
		if err == nil {
			_, err = tx.ExecContext(ctx, `INSERT INTO sessions VALUES ($1, $2, $3, $4)`, t.ID, maker.AuthorityID, t.Digest, t.ExpiresAt.UnixMicro())
		}
		return err
	})
}

// DeleteSession removes a session, if it is there.
func (s *Store) DeleteSession(ctx context.Context, id string) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM sessions WHERE id = $1`, id)
	return err
}

// makeTokenRoom is checkRoom for rows that expire. It also refuses a maker that
// has been revoked or disabled since its call began. The caller is in the maker's
// own team, so that none can be until the commit.
func makeTokenRoom(ctx context.Context, tx *sql.Tx, maker Caller, r room, full string) error {
	var live bool
	err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM authorities a JOIN principals p ON p.id = a.principal_id WHERE a.id = $1 AND NOT p.disabled)`,
		maker.AuthorityID).Scan(&live)
	if err == nil && !live {
		err = api.Errorf(api.CodeUnauthorized, "the key has just been revoked, or its holder disabled")
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, "DELETE FROM "+r.table+" WHERE "+r.column+" = $1 AND expires_at <= $2", r.id, Now().UnixMicro())
	}
	if err != nil {
		return err
	}
	return checkRoom(ctx, tx, r, full)
}
