// Package api holds the wire types of the appliance's HTTP API and the OpenAPI
// document that describes them.
//
// A declared field comes back exactly as it was sent. A reference to another
// object takes a name or an ID and is bound to the ID. In an update, a nil
// field is left alone, and a list or map replaces the old one whole.
package api

// Headers with a meaning of their own.
const (
	// HeaderIdempotencyKey makes a create safe to repeat: for 24 hours, the
	// same key and body return the object that the first request made.
	HeaderIdempotencyKey = "Idempotency-Key"
	// HeaderInstallation is on every response and holds the installation's ID.
	HeaderInstallation = "Ingle-Installation"
	// HeaderTeam names the team that a call is made in, by default the caller's
	// own. Only an operator can name another.
	HeaderTeam = "Ingle-Team"
	// HeaderRequestID is on every response and in the appliance's log.
	HeaderRequestID = "X-Request-Id"
)

// Page is one part of a list. NextCursor is empty on the last page.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor,omitempty"`
}

// Health describes an appliance. It needs no API key.
type Health struct {
	Status         string   `json:"status"`
	Version        string   `json:"version"`
	InstallationID string   `json:"installation_id"`
	VMM            VMM      `json:"vmm"`
	Warnings       []string `json:"warnings,omitempty"`
}

// VMM names the virtual machine monitor that an appliance drives.
type VMM struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Emulated is true under software emulation, which is not a security boundary.
	Emulated bool `json:"emulated"`
}

// Readiness says that an appliance can take requests. It needs no API key.
type Readiness struct {
	Status string `json:"status"`
}
