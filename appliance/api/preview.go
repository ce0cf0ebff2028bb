package api

import "time"

// The values of PreviewSpec.Access.
const (
	PreviewPrivate = "private" // a request needs a PreviewToken
	PreviewPublic  = "public"
)

// How a request to a private preview carries its token.
const (
	// HeaderPreviewToken is for programs.
	HeaderPreviewToken = "Ingle-Preview-Token"
	// ParamPreviewToken is for links. A browser trades it for a cookie.
	ParamPreviewToken = "ingle_preview_token"
)

// PreviewSpec declares a URL for one port of a sandbox.
type PreviewSpec struct {
	// Access defaults to PreviewPrivate.
	Access string `json:"access,omitempty"`
	// RewriteHost presents requests as made to http://localhost:PORT, for a
	// server that refuses other names.
	RewriteHost bool `json:"rewrite_host,omitempty"`
}

// Preview is a URL for one port of a sandbox. It ends with the sandbox, and a
// fork does not inherit it.
type Preview struct {
	ID        string `json:"id"`
	SandboxID string `json:"sandbox_id"`
	Port      int    `json:"port"`
	PreviewSpec
	// URL is the preview's origin, with no token and no slash at the end.
	URL string `json:"url"`
	// TokenVersion starts at 1, and rises each time all of its tokens are revoked.
	TokenVersion int       `json:"token_version"`
	CreatedAt    time.Time `json:"created_at"`
	UpdatedAt    time.Time `json:"updated_at"`
}

// PreviewToken opens one private preview, and nothing else.
type PreviewToken struct {
	ID string `json:"id"`
	// Token and URL, which is the preview's with the token in it, are shown
	// only when the token is made.
	Token     SecretValue `json:"token,omitempty"`
	URL       SecretValue `json:"url,omitempty"`
	ExpiresAt time.Time   `json:"expires_at"`
}
