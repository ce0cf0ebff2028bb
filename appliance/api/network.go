package api

import "time"

// The kinds of NetworkEvent.
const (
	NetworkDNS        = "dns"        // a refused lookup
	NetworkConnection = "connection" // a TCP connection
	NetworkRequest    = "request"    // an HTTP request that the broker read
)

// NetworkEvent is one entry of a sandbox's or a secret's network log. It never
// holds a secret's value, a header or a query string.
type NetworkEvent struct {
	// ID rises within one log.
	ID   int64     `json:"id"`
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	Decision
	// SandboxID and SandboxName say who called, in a secret's log.
	SandboxID   string `json:"sandbox_id,omitempty"`
	SandboxName string `json:"sandbox_name,omitempty"`
	// TemplateID and TemplateName stand in their place if a build called.
	TemplateID   string `json:"template_id,omitempty"`
	TemplateName string `json:"template_name,omitempty"`
	// Host is the name asked for, or the address when there was no name.
	Host string `json:"host"`
	Port int    `json:"port,omitempty"`
	// Address is the one that the broker connected to.
	Address string `json:"address,omitempty"`
	Method  string `json:"method,omitempty"`
	Path    string `json:"path,omitempty"`
	Status  int    `json:"status,omitempty"`
	// SecretIDs are the secrets that the broker put into a request, and
	// RefusedSecretIDs those that a request asked for and did not get.
	SecretIDs        []string `json:"secret_ids,omitempty"`
	RefusedSecretIDs []string `json:"refused_secret_ids,omitempty"`
	BytesSent        int64    `json:"bytes_sent,omitempty"`
	BytesReceived    int64    `json:"bytes_received,omitempty"`
	// LatencyMS is the time until the upstream accepted a connection or began its response.
	LatencyMS  int64 `json:"latency_ms,omitempty"`
	DurationMS int64 `json:"duration_ms,omitempty"`
}

// NetworkQuery selects a page of a network log. Every part that is set must match.
type NetworkQuery struct {
	Kind    string
	Verdict string
	// Cursor is empty for the first page.
	Cursor string
	// Limit is DefaultPageSize at zero.
	Limit int
}
