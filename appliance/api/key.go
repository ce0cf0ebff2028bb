package api

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

// Role says what a key can do.
type Role string

// The roles.
const (
	// RoleOperator can do everything, in every team. Only principals of DefaultTeam have it.
	RoleOperator Role = "operator"
	// RoleTeamAdmin can do everything in its team, but change the team's name and quota.
	RoleTeamAdmin Role = "team_admin"
	// RoleSandboxUser makes sandboxes, snapshots and secrets, and reaches only
	// those that its principal owns or has been granted.
	RoleSandboxUser Role = "sandbox_user"
	// RoleReadOnly reads its team's objects and logs. It changes and wakes
	// nothing, and reaches nothing inside a sandbox.
	RoleReadOnly Role = "read_only"
)

// Roles lists every role.
func Roles() []Role { return []Role{RoleOperator, RoleTeamAdmin, RoleSandboxUser, RoleReadOnly} }

// Check checks a role as the field role.
func (r Role) Check() error {
	if !slices.Contains(Roles(), r) {
		return Invalid("role", "%.40q is not a role; use operator, team_admin, sandbox_user or read_only", r)
	}
	return nil
}

const (
	// KeyPrefix starts every API key.
	KeyPrefix = "ingle_key_"
	// MinKeyRandomLength is how many characters must follow KeyPrefix.
	MinKeyRandomLength = 32
	// MaxKeyLength is that of a whole key.
	MaxKeyLength = 256
)

// NewKey returns a random API key. It opens nothing until an appliance has its KeyDigest.
func NewKey() SecretValue { return SecretValue(KeyPrefix + rand.Text() + rand.Text()) }

// KeyDigest returns the SHA-256 of a key in hexadecimal, which is all that an appliance keeps of it.
func KeyDigest(key SecretValue) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

// CheckKey checks the form of a key that was made elsewhere. An appliance takes no other.
func CheckKey(field string, key SecretValue) error {
	random, ok := strings.CutPrefix(string(key), KeyPrefix)
	unprintable := strings.ContainsFunc(random, func(r rune) bool { return r <= ' ' || r > '~' })
	if !ok || unprintable || len(random) < MinKeyRandomLength || len(key) > MaxKeyLength {
		return Invalid(field, "is not an API key; use %s and then %d to %d random ASCII characters with no spaces, as `ingle key generate` prints",
			KeyPrefix, MinKeyRandomLength, MaxKeyLength-len(KeyPrefix))
	}
	return nil
}

// APIKeySpec declares an API key.
type APIKeySpec struct { //nolint:revive // the name that it has everywhere
	// Name is unique in the team. One is made up when it is empty.
	Name      string `json:"name,omitempty"`
	Principal string `json:"principal"`
	Role      Role   `json:"role"`
	// ExpiresAt is an RFC 3339 time, or empty for never. It may have passed.
	ExpiresAt string `json:"expires_at,omitempty"`
	// SHA256 is the KeyDigest of a key that was made elsewhere. Without it the
	// appliance makes the key. One that has been revoked is never taken again.
	SHA256 string `json:"sha256,omitempty"`
}

// APIKey describes an API key. Deleting it revokes it, with the tokens and
// sessions that were made with it.
type APIKey struct { //nolint:revive // the name that it has everywhere
	ID     string `json:"id"`
	TeamID string `json:"team_id"`
	APIKeySpec
	PrincipalID   string `json:"principal_id"`
	PrincipalName string `json:"principal_name"`
	Expired       bool   `json:"expired,omitempty"`
	// Key is shown only by the create that made it.
	Key       SecretValue `json:"key,omitempty"`
	CreatedAt time.Time   `json:"created_at"`
	UpdatedAt time.Time   `json:"updated_at"`
}

// APIKeyUpdate changes an API key. An empty ExpiresAt means never.
type APIKeyUpdate struct { //nolint:revive // the name that it has everywhere
	Name      *string `json:"name,omitempty"`
	Role      *Role   `json:"role,omitempty"`
	ExpiresAt *string `json:"expires_at,omitempty"`
}
