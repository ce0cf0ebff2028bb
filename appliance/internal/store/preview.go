package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Preview is a preview's record.
type Preview struct {
	ID, TeamID, SandboxID string
	Port, TokenVersion    int
	Spec                  api.PreviewSpec
	CreatedAt, UpdatedAt  time.Time
	// OwnerDisabled says that its sandbox's owner is disabled or deleted.
	OwnerDisabled bool
}

func previews(ctx context.Context, q querier, where *clause) (found []*Preview, err error) {
	err = each(ctx, q, func(rows *sql.Rows) error {
		p := &Preview{}
		found = append(found, p)
		return rows.Scan(&p.ID, &p.TeamID, &p.SandboxID, &p.Port, &p.TokenVersion, body{&p.Spec}, (*instant)(&p.CreatedAt), (*instant)(&p.UpdatedAt), &p.OwnerDisabled)
	}, `SELECT p.id, s.team_id, p.sandbox_id, p.port, p.token_version, p.body, p.created_at, p.updated_at, o.disabled
		FROM previews p JOIN sandboxes s ON s.id = p.sandbox_id JOIN principals o ON o.id = s.owner_id`+where.String()+` ORDER BY p.port`, where.args...)
	return found, err
}

// Previews returns a sandbox's previews above a port, by port.
func (s *Store) Previews(ctx context.Context, sandbox string, above int) ([]*Preview, error) {
	return previews(ctx, s.reader, new(clause).and("p.sandbox_id = ? AND p.port > ?", sandbox, above))
}

// Preview returns the preview of a sandbox's port.
func (s *Store) Preview(ctx context.Context, sandbox string, port int) (*Preview, error) {
	return findPreview(ctx, s.reader, sandbox, port)
}

func findPreview(ctx context.Context, q querier, sandbox string, port int) (*Preview, error) {
	found, err := previews(ctx, q, new(clause).and("p.sandbox_id = ? AND p.port = ?", sandbox, port))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, api.Errorf(api.CodeNotFound, "port %d of the sandbox has no preview", port)
	}
	return found[0], nil
}

// PutPreview records want's Spec for its SandboxID and Port, if permit accepts
// the preview that is there, which is nil if there is none.
func (s *Store) PutPreview(ctx context.Context, principal string, want Preview, permit func(*Preview) error) (put *Preview, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		if err := s.holdSandbox(ctx, tx, want.SandboxID); err != nil {
			return err
		}
		put, err = findPreview(ctx, tx, want.SandboxID, want.Port)
		if api.HasCode(err, api.CodeNotFound) {
			err = checkRoom(ctx, tx, room{"sandboxes", "previews", "sandbox_id", want.SandboxID, api.MaxPreviews},
				"the sandbox has %d previews, which is the limit; delete some")
		}
		if err != nil {
			return err
		}
		if err := permit(put); err != nil || put != nil && put.Spec == want.Spec {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO previews VALUES ($1, $2, $3, $4, $5, 1, $6, $6) ON CONFLICT (sandbox_id, port)
			DO UPDATE SET principal_id = excluded.principal_id, body = excluded.body, updated_at = excluded.updated_at`,
			uuid.NewString(), want.SandboxID, want.Port, principal, body{&want.Spec}, Now().UnixMicro())
		if err == nil {
			put, err = findPreview(ctx, tx, want.SandboxID, want.Port)
		}
		return err
	})
	return put, err
}

// DeletePreview removes the preview of a sandbox's port and its tokens, if there is one.
func (s *Store) DeletePreview(ctx context.Context, sandbox string, port int) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		err := s.holdSandbox(ctx, tx, sandbox)
		if err == nil {
			_, err = tx.ExecContext(ctx, `DELETE FROM previews WHERE sandbox_id = $1 AND port = $2`, sandbox, port)
		}
		return err
	})
}

// InsertPreviewToken adds a token, and drops those of its preview that have
// expired. One that is made with a sandbox's token goes when that is revoked.
func (s *Store) InsertPreviewToken(ctx context.Context, maker Caller, preview string, t Token) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := s.holdPreview(ctx, tx, preview, maker.HomeTeamID); err != nil {
			return err
		}
		if err := makeTokenRoom(ctx, tx, maker, room{"previews", "preview_tokens", "preview_id", preview, api.MaxTokens}, "the preview "+tooManyTokens); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO preview_tokens VALUES ($1, $2, $3, NULLIF($4, ''), $5, $6, $7)`,
			t.ID, preview, maker.ID, maker.TokenID, t.Digest, t.ExpiresAt.UnixMicro(), maker.AuthorityID)
		if isOrphan(err) {
			return api.Errorf(api.CodeUnauthorized, "the token has just been revoked")
		}
		return err
	})
}

// PreviewTokens returns a page of a preview's live tokens, by ID, and one more if there is one.
func (s *Store) PreviewTokens(ctx context.Context, preview string, page Page) (found []Token, err error) {
	err = each(ctx, s.reader, func(rows *sql.Rows) error {
		var t Token
		err := rows.Scan(&t.ID, (*instant)(&t.ExpiresAt))
		found = append(found, t)
		return err
	}, fmt.Sprintf(`SELECT id, expires_at FROM preview_tokens WHERE preview_id = $1 AND expires_at > $2 AND id > $3 ORDER BY id LIMIT %d`, page.Limit+1),
		preview, Now().UnixMicro(), page.After)
	return found, err
}

// PreviewTokenExpiry returns when a preview's token with a digest expires, or
// the zero time if it has none that is live and whose maker can still use the sandbox.
func (s *Store) PreviewTokenExpiry(ctx context.Context, preview, digest string) (at time.Time, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT t.expires_at FROM preview_tokens t JOIN previews v ON v.id = t.preview_id
		JOIN sandboxes s ON s.id = v.sandbox_id JOIN authorities a ON a.id = t.authority_id JOIN principals p ON p.id = a.principal_id
		WHERE t.preview_id = $1 AND t.sha256 = $2 AND t.expires_at > $3 AND a.expires_at > $3 AND NOT p.disabled AND `+mayUse,
		preview, digest, Now().UnixMicro()).Scan((*instant)(&at))
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return at, err
}

// DeletePreviewToken removes a token of the preview of a sandbox's port, if it has that one.
func (s *Store) DeletePreviewToken(ctx context.Context, sandbox *Sandbox, port int, id string) error {
	return s.deleteToken(ctx, sandbox, "preview_tokens",
		new(clause).and("preview_id IN (SELECT id FROM previews WHERE sandbox_id = ? AND port = ?) AND id = ?", sandbox.ID, port, id))
}

// DeletePreviewTokens removes all of a preview's tokens, and raises its TokenVersion.
func (s *Store) DeletePreviewTokens(ctx context.Context, preview string) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := s.holdPreview(ctx, tx, preview); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM preview_tokens WHERE preview_id = $1`, preview); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE previews SET token_version = token_version + 1, updated_at = $2 WHERE id = $1`, preview, Now().UnixMicro())
		return err
	})
}
