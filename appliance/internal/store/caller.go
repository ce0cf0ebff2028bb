package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// never is the expiry of what has none.
const never = math.MaxInt64

func expiry(micros int64) time.Time {
	if micros == never {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// Caller is the principal that a key, a session or a token stands for, and what it may do.
type Caller struct {
	ID, Name string
	// TeamID is the team that it acts in, and HomeTeamID the principal's own.
	TeamID, HomeTeamID string
	// AuthorityID is the key or the OIDC trust that Role comes from.
	AuthorityID string
	Role        api.Role
	// SessionID or TokenID is set if that stands in for the authority. OnlySandbox
	// is the ID of a token's sandbox.
	SessionID, TokenID, OnlySandbox string
	// ExpiresAt is never after AuthorityExpiresAt. Both are zero for never.
	ExpiresAt, AuthorityExpiresAt time.Time
	Disabled                      bool
}

// IsOperator reports whether the caller can do everything.
func (c Caller) IsOperator() bool { return c.Role == api.RoleOperator && c.OnlySandbox == "" }

// IsAdmin reports whether the caller can change all of its team's objects.
func (c Caller) IsAdmin() bool {
	return c.IsOperator() || c.Role == api.RoleTeamAdmin && c.OnlySandbox == ""
}

// NameInTeam is the caller's name as the team that it acts in sees it.
func (c Caller) NameInTeam() string {
	if c.Name != "" && c.TeamID != c.HomeTeamID {
		return api.DefaultTeam + "/" + c.Name
	}
	return c.Name
}

// authorityColumns are what holder scans first, of an authority a and its principal p.
const authorityColumns = "p.id, p.name, p.team_id, p.disabled, a.id, a.role, a.expires_at"

// mayUse holds if the authority a, of the principal p, can use the sandbox s.
const mayUse = `(a.role = 'operator' OR p.team_id = s.team_id AND (a.role = 'team_admin' OR a.role = 'sandbox_user' AND
	(s.owner_id = p.id OR EXISTS (SELECT 1 FROM grants g WHERE g.principal_id = p.id AND g.object_id = s.id))))`

// holder fills in c from a row of authorityColumns, a further expiry, and more.
// It returns nil if there is no row.
func holder(row *sql.Row, c *Caller, more ...any) (*Caller, error) {
	var outer, inner int64
	err := row.Scan(append([]any{&c.ID, &c.Name, &c.HomeTeamID, &c.Disabled, &c.AuthorityID, (*string)(&c.Role), &outer, &inner}, more...)...)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	c.ExpiresAt, c.AuthorityExpiresAt = expiry(min(outer, inner)), expiry(outer)
	if c.TeamID == "" {
		c.TeamID = c.HomeTeamID
	}
	return c, err
}

// KeyHolder returns who holds the key with a digest, or nil. Like the other
// holders, it may have expired or be disabled.
func (s *Store) KeyHolder(ctx context.Context, digest string) (*Caller, error) {
	return holder(s.reader.QueryRowContext(ctx, `SELECT `+authorityColumns+`, a.expires_at FROM key_digests k
		JOIN authorities a ON a.id = k.key_id JOIN principals p ON p.id = a.principal_id WHERE k.sha256 = $1`, digest), new(Caller))
}

// TrustHolder returns who an OIDC trust signs in as, or nil.
func (s *Store) TrustHolder(ctx context.Context, id string) (*Caller, error) {
	return holder(s.reader.QueryRowContext(ctx, `SELECT `+authorityColumns+`, a.expires_at FROM authorities a
		JOIN principals p ON p.id = a.principal_id WHERE a.trust_id = $1`, id), new(Caller))
}

// SessionHolder returns who holds the session with a digest, or nil.
func (s *Store) SessionHolder(ctx context.Context, digest string) (*Caller, error) {
	c := new(Caller)
	return holder(s.reader.QueryRowContext(ctx, `SELECT `+authorityColumns+`, t.expires_at, t.id FROM sessions t
		JOIN authorities a ON a.id = t.authority_id JOIN principals p ON p.id = a.principal_id WHERE t.sha256 = $1`, digest), c, &c.SessionID)
}

// TokenHolder returns who holds the sandbox token with a digest, or nil if
// there is none whose maker can still use its sandbox.
func (s *Store) TokenHolder(ctx context.Context, digest string) (*Caller, error) {
	c := new(Caller)
	return holder(s.reader.QueryRowContext(ctx, `SELECT `+authorityColumns+`, t.expires_at, t.id, s.id, s.team_id FROM sandbox_tokens t
		JOIN authorities a ON a.id = t.authority_id JOIN principals p ON p.id = a.principal_id JOIN sandboxes s ON s.id = t.sandbox_id
		WHERE t.sha256 = $1 AND `+mayUse, digest), c, &c.TokenID, &c.OnlySandbox, &c.TeamID)
}
