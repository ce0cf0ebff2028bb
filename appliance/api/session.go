package api

import "time"

// The life of a session, in seconds.
const (
	DefaultSessionSeconds = 60 * 60
	MaxSessionSeconds     = 12 * 60 * 60
)

// SessionRequest trades an API key for a session.
type SessionRequest struct {
	// ExpiresInSeconds is DefaultSessionSeconds at zero.
	ExpiresInSeconds int `json:"expires_in_seconds,omitempty"`
}

// Session stands in for an API key or an OIDC trust for a short time, and has
// its principal and role. It ends with that, and cannot start another session.
type Session struct {
	ID string `json:"id"`
	// Token is shown only this once.
	Token     SecretValue `json:"token"`
	ExpiresAt time.Time   `json:"expires_at"`
}

// OIDCSignIn trades an OIDC token for a session. It needs no API key.
type OIDCSignIn struct {
	// Trust is the ID of an OIDCTrust, or "TEAM/NAME".
	Trust string      `json:"trust"`
	Token SecretValue `json:"token"`
}

// OIDCTrustSpec declares which OIDC tokens can sign in as a principal.
type OIDCTrustSpec struct {
	Name      string `json:"name"`
	Principal string `json:"principal"`
	Role      Role   `json:"role"`
	// Issuer is an https URL, and must equal a token's iss.
	Issuer string `json:"issuer"`
	// Audience must be among a token's aud.
	Audience string `json:"audience"`
	// Subject must match a token's sub, and each of Claims the claim of its name.
	// A * in a pattern stands for any text.
	Subject string            `json:"subject"`
	Claims  map[string]string `json:"claims,omitempty"`
	// JWKS is the issuer's public keys, as JSON, for an appliance that cannot
	// reach it. Without it they are found by OIDC discovery.
	JWKS string `json:"jwks,omitempty"`
	// SessionSeconds is how long a sign-in lasts; DefaultSessionSeconds at zero.
	SessionSeconds int `json:"session_seconds,omitempty"`
}

// OIDCTrust lets a pipeline sign in with no stored key. Deleting it ends its
// sessions and the tokens that were made with them.
type OIDCTrust struct {
	ID     string `json:"id"`
	TeamID string `json:"team_id"`
	OIDCTrustSpec
	PrincipalID   string    `json:"principal_id"`
	PrincipalName string    `json:"principal_name"`
	CreatedAt     time.Time `json:"created_at"`
	UpdatedAt     time.Time `json:"updated_at"`
}

// OIDCTrustUpdate changes an OIDC trust. Sessions that have begun go on, with its new Role.
type OIDCTrustUpdate struct {
	Name           *string            `json:"name,omitempty"`
	Role           *Role              `json:"role,omitempty"`
	Issuer         *string            `json:"issuer,omitempty"`
	Audience       *string            `json:"audience,omitempty"`
	Subject        *string            `json:"subject,omitempty"`
	Claims         *map[string]string `json:"claims,omitempty"`
	JWKS           *string            `json:"jwks,omitempty"`
	SessionSeconds *int               `json:"session_seconds,omitempty"`
}

// Caller says whose a key, a session or a token is.
type Caller struct {
	// Name is that of a person or a service.
	Name        string `json:"name"`
	PrincipalID string `json:"principal_id"`
	Role        Role   `json:"role"`
	// TeamID and TeamName are those of the team that the call was made in.
	TeamID   string `json:"team_id"`
	TeamName string `json:"team_name"`
	// SandboxID is the one sandbox that a token is for, and is empty for a key.
	SandboxID string `json:"sandbox_id,omitempty"`
	// ExpiresAt is nil for a key that never expires.
	ExpiresAt *time.Time `json:"expires_at,omitempty"`
}
