package api

import "time"

// TokenRequest asks for a token that is limited to one sandbox.
type TokenRequest struct {
	// ExpiresInSeconds is DefaultTokenSeconds at zero.
	ExpiresInSeconds int `json:"expires_in_seconds,omitempty"`
}

// Token stands in for an API key on one sandbox: it can read, pause, resume and
// restart it, and use its commands, files, ports, SSH, private previews and logs.
// It ends when it expires or is revoked, when the sandbox is deleted, and when
// the key that made it can no longer use the sandbox.
type Token struct {
	ID        string `json:"id"`
	SandboxID string `json:"sandbox_id"`
	// Token is shown only this once.
	Token     SecretValue `json:"token"`
	ExpiresAt time.Time   `json:"expires_at"`
}
