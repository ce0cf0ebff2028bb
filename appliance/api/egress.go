package api

import "time"

// EgressRule allows connections to a host. A rule with Methods or
// PathPrefixes allows only the HTTP requests that match.
type EgressRule struct {
	// Host is a name, or "*.domain" for every name below a domain.
	Host string `json:"host,omitempty"`
	// Ports default to 80 and 443.
	Ports   []int    `json:"ports,omitempty"`
	Methods []string `json:"methods,omitempty"`
	// PathPrefixes match whole segments: "/a" covers "/a/b" but not "/ab".
	PathPrefixes []string `json:"path_prefixes,omitempty"`
}

// EgressPolicySpec declares a named set of rules.
type EgressPolicySpec struct {
	Name  string       `json:"name"`
	Allow []EgressRule `json:"allow,omitempty"`
}

// EgressPolicyUpdate changes a policy. Bound sandboxes see it at once.
type EgressPolicyUpdate struct {
	Name  *string       `json:"name,omitempty"`
	Allow *[]EgressRule `json:"allow,omitempty"`
}

// EgressPolicy is a policy's spec and status.
type EgressPolicy struct {
	ID string `json:"id"`
	EgressPolicySpec
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// The kinds of NetworkEvent.
const (
	NetworkDNS        = "dns"        // a refused lookup
	NetworkConnection = "connection" // a TCP connection
	NetworkRequest    = "request"    // an HTTP request that the broker read
)

// The verdicts of NetworkEvent.
const (
	VerdictAllowed = "allowed"
	VerdictDenied  = "denied"
	VerdictFailed  = "failed" // allowed, but the upstream could not be reached or trusted
)

// NetworkEvent is one entry of a sandbox's network log. It never holds a
// secret's value, a header or a query string.
type NetworkEvent struct {
	ID      int64     `json:"id"`
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Verdict string    `json:"verdict"`
	// Reason explains a verdict other than allowed.
	Reason string `json:"reason,omitempty"`
	// Host is the name asked for, or the address when there was no name.
	Host   string `json:"host"`
	Port   int    `json:"port,omitempty"`
	Method string `json:"method,omitempty"`
	Path   string `json:"path,omitempty"`
	Status int    `json:"status,omitempty"`
	// PolicyID is the policy whose rule allowed it.
	PolicyID string `json:"policy_id,omitempty"`
	// SecretIDs are the secrets that the broker put into a request.
	SecretIDs     []string `json:"secret_ids,omitempty"`
	BytesSent     int64    `json:"bytes_sent,omitempty"`
	BytesReceived int64    `json:"bytes_received,omitempty"`
	DurationMS    int64    `json:"duration_ms,omitempty"`
}
