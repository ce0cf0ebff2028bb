package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Holder is a reference to a principal, as sent and as bound.
type Holder struct {
	Principal     string `json:"principal"`
	PrincipalID   string `json:"-"`
	PrincipalName string `json:"principal_name"`
}

// Key is an API key's record.
type Key struct {
	Object
	Holder
	Role api.Role `json:"role"`
	// ExpiresAt is as it was sent: an RFC 3339 time, or empty.
	ExpiresAt string `json:"expires_at,omitempty"`
	SHA256    string `json:"sha256"`
	// First marks the key that the host wrote to its file, whatever it is named now.
	First bool `json:"first,omitempty"`
}

func (k *Key) columns() []column {
	return append(k.Object.columns(), column{"principal_id", &k.PrincipalID})
}

// Expiry returns when the key expires, or the zero time for never.
func (k *Key) Expiry() (time.Time, error) {
	if k.ExpiresAt == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, k.ExpiresAt)
	if err != nil || at.Unix() <= 0 {
		return at, api.Invalid("expires_at", "%.40q is not a time; write it as 2030-01-31T09:00:00Z, or leave it out for never", k.ExpiresAt)
	}
	return at, nil
}

// Trust is an OIDC trust's record.
type Trust struct {
	Object
	Holder
	Role           api.Role          `json:"role"`
	Issuer         string            `json:"issuer"`
	Audience       string            `json:"audience"`
	Subject        string            `json:"subject"`
	Claims         map[string]string `json:"claims,omitempty"`
	JWKS           string            `json:"jwks,omitempty"`
	SessionSeconds int               `json:"session_seconds,omitempty"`
}

func (t *Trust) columns() []column {
	return append(t.Object.columns(), column{"principal_id", &t.PrincipalID})
}

// Spec returns the trust as it was declared.
func (t *Trust) Spec() api.OIDCTrustSpec {
	return api.OIDCTrustSpec{
		Name: t.Name, Principal: t.Principal, Role: t.Role, Issuer: t.Issuer, Audience: t.Audience, Subject: t.Subject,
		Claims: t.Claims, JWKS: t.JWKS, SessionSeconds: t.SessionSeconds,
	}
}

func indexKey(ctx context.Context, tx *sql.Tx, before, k *Key) error {
	expiry, err := k.Expiry()
	if err == nil && before == nil {
		err = spendDigest(ctx, tx, k)
	}
	if err != nil {
		return err
	}
	expiresAt := int64(never)
	if !expiry.IsZero() {
		expiresAt = expiry.UnixMicro()
	}
	return putAuthority(ctx, tx, "key_id", k.ID, k.PrincipalID, k.Role, expiresAt)
}

func spendDigest(ctx context.Context, tx *sql.Tx, k *Key) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO key_digests VALUES ($1, $2, $3)`, k.SHA256, k.TeamID, k.ID)
	if isDuplicate(err) {
		return &api.Error{Code: api.CodeConflict, Field: "sha256", Message: "is that of a key that is in use or was revoked, and a key is taken only once; make a new key"}
	}
	return err
}

func indexTrust(ctx context.Context, tx *sql.Tx, _, t *Trust) error {
	return putAuthority(ctx, tx, "trust_id", t.ID, t.PrincipalID, t.Role, never)
}

func putAuthority(ctx context.Context, tx *sql.Tx, column, id, principal string, role api.Role, expiresAt int64) error {
	if err := checkPrincipalExists(ctx, tx, principal); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO authorities (id, `+column+`, principal_id, role, expires_at) VALUES ($1, $1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET role = excluded.role, expires_at = excluded.expires_at`, id, principal, string(role), expiresAt)
	return err
}

// HasKeys reports whether there has ever been an API key.
func (s *Store) HasKeys(ctx context.Context) (has bool, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM key_digests)`).Scan(&has)
	return has, err
}

// SpentKey returns the IDs of the key that had a digest and of its team, or empty strings.
func (s *Store) SpentKey(ctx context.Context, digest string) (id, team string, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT key_id, team_id FROM key_digests WHERE sha256 = $1`, digest).Scan(&id, &team)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return id, team, err
}

// IsOperator reports whether a principal has a key or a trust with the operator's role.
func (s *Store) IsOperator(ctx context.Context, principal string) (is bool, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM authorities WHERE principal_id = $1 AND role = $2)`,
		principal, string(api.RoleOperator)).Scan(&is)
	return is, err
}

// The names of the first key, and of the service that holds it.
const (
	firstKey       = "first"
	firstPrincipal = "operator"
)

// ReplaceFirstKey revokes the first key, and makes the one with a digest take
// its place. Its principal is created or enabled if need be.
func (s *Store) ReplaceFirstKey(ctx context.Context, digest string) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := s.take(ctx, tx, wholeTeam(DefaultTeam)); err != nil {
			return err
		}
		p, err := s.Principals.find(ctx, tx, s.Principals.visibleTo(DefaultTeam), firstPrincipal)
		if api.HasCode(err, api.CodeNotFound) {
			p = &Principal{Object: NewObject(DefaultTeam, firstPrincipal), Kind: api.KindService}
			err = s.Principals.insert(ctx, tx, p, Claim{})
		}
		if err == nil {
			err = s.holdAccessOf(ctx, tx, p.ID)
		}
		if err == nil {
			err = execAll(ctx, tx, p.ID, `UPDATE principals SET disabled = FALSE WHERE id = $1`,
				`DELETE FROM keys WHERE principal_id = $1 AND body LIKE '%"first":true%'`)
		}
		if err != nil {
			return err
		}
		k := &Key{Object: NewObject(DefaultTeam, firstKey), Holder: Holder{p.Name, p.ID, p.Name}, Role: api.RoleOperator, SHA256: digest, First: true}
		if _, err := s.Keys.find(ctx, tx, s.Keys.visibleTo(DefaultTeam), k.Name); err == nil {
			k.Name += "-" + k.ID[:8] // another key has taken the name
		}
		return s.Keys.insert(ctx, tx, k, Claim{})
	})
}
