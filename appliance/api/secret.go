package api

import "time"

// The types of SecretAuth.
const (
	AuthBearer   = "bearer"    // Authorization: Bearer VALUE
	AuthAPIKey   = "api-key"   // HEADER: PREFIXVALUE
	AuthBasic    = "basic"     // Authorization: Basic, with the value as the password
	AuthCustom   = "custom"    // Headers, each with {{ value }} in it
	AuthAWSSigV4 = "aws-sigv4" // signed again; the value is ACCESS_KEY_ID:SECRET_ACCESS_KEY[:SESSION_TOKEN]
)

// SecretAuth says where in a request a secret goes.
type SecretAuth struct {
	Type string `json:"type"`
	// Header and Prefix belong to AuthAPIKey, which needs a Header.
	Header string `json:"header,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	// Username belongs to AuthBasic. Without one, the caller's is kept.
	Username string `json:"username,omitempty"`
	// Headers belong to AuthCustom.
	Headers map[string]string `json:"headers,omitempty"`
}

// SecretHostAuth is a secret's form on some of its hosts.
type SecretHostAuth struct {
	Hosts []string `json:"hosts"`
	SecretAuth
}

// The values of SecretScope.Access.
const (
	AccessRead  = "read"
	AccessWrite = "write"
)

// SecretScope narrows the requests that may use a secret. Every part that is
// set must match.
type SecretScope struct {
	Methods      []string `json:"methods,omitempty"`
	PathPrefixes []string `json:"path_prefixes,omitempty"`
	// Repositories ("OWNER/NAME" or "OWNER/*") and Access belong to the github
	// preset, and hold for its API and for git.
	Repositories []string `json:"repositories,omitempty"`
	Access       string   `json:"access,omitempty"`
	// Regions and Services belong to AuthAWSSigV4.
	Regions  []string `json:"regions,omitempty"`
	Services []string `json:"services,omitempty"`
}

// SourceStatic is the type of a secret whose value is given and stored.
const SourceStatic = "static"

// SecretSource says where a secret's value comes from. SourceStatic is the only
// type, and the default.
type SecretSource struct {
	Type string `json:"type"`
}

// SecretSpec declares a secret, all but its value. It has a Preset, or else
// Hosts with Auth, PerHost or both.
type SecretSpec struct {
	Name string `json:"name"`
	// Owner is a principal, by default the caller's. Only an admin can name another.
	Owner string `json:"owner,omitempty"`
	// Preset gives the hosts and forms of a well-known service. Hosts, if set,
	// replace its own, as for a company's own GitHub, GitLab or S3 server.
	Preset string `json:"preset,omitempty"`
	// Hosts are the only places the value is sent: names or "*.domain", each on
	// any port unless it gives one.
	Hosts []string `json:"hosts,omitempty"`
	// Auth is the form on the hosts that PerHost does not name.
	Auth    *SecretAuth      `json:"auth,omitempty"`
	PerHost []SecretHostAuth `json:"per_host,omitempty"`
	Scope   *SecretScope     `json:"scope,omitempty"`
	Source  *SecretSource    `json:"source,omitempty"`
}

// SecretCreate makes a secret.
type SecretCreate struct {
	SecretSpec
	// Value is required for SourceStatic.
	Value SecretValue `json:"value,omitempty"`
}

// InlineSecret is a SecretCreate for a secret that belongs to one sandbox, and
// that the appliance names.
type InlineSecret struct {
	Preset  string           `json:"preset,omitempty"`
	Hosts   []string         `json:"hosts,omitempty"`
	Auth    *SecretAuth      `json:"auth,omitempty"`
	PerHost []SecretHostAuth `json:"per_host,omitempty"`
	Scope   *SecretScope     `json:"scope,omitempty"`
	Value   SecretValue      `json:"value"`
}

// SecretUpdate changes a secret. Bound sandboxes see it on their next request.
// An empty string, list or object unsets its field; for Auth and Source that is
// one whose Type is empty.
type SecretUpdate struct {
	Name    *string           `json:"name,omitempty"`
	Preset  *string           `json:"preset,omitempty"`
	Hosts   *[]string         `json:"hosts,omitempty"`
	Auth    *SecretAuth       `json:"auth,omitempty"`
	PerHost *[]SecretHostAuth `json:"per_host,omitempty"`
	Scope   *SecretScope      `json:"scope,omitempty"`
	Source  *SecretSource     `json:"source,omitempty"`
	Value   *SecretValue      `json:"value,omitempty"`
	// Owner hands it to another principal, which takes an admin. An empty one
	// leaves it with the principal that has it.
	Owner *string `json:"owner,omitempty"`
}

// SecretPreset describes a well-known service.
type SecretPreset struct {
	Name  string   `json:"name"`
	Title string   `json:"title"`
	Hosts []string `json:"hosts"`
	// Forms are the headers in which a sandbox can send the stand-in, for people to read.
	Forms []string `json:"forms"`
	// Variable is the one that the service's own tools read.
	Variable string `json:"variable"`
	// StandInPrefix makes stand-ins look like the service's keys, for tools that check.
	StandInPrefix string `json:"stand_in_prefix,omitempty"`
}

// SecretAttachment binds a secret to one variable of a sandbox.
type SecretAttachment struct {
	Secret string `json:"secret"`
}

// Secret is a secret's spec and status. The value is never returned.
type Secret struct {
	ID string `json:"id"`
	SecretSpec
	Ownership
	// SandboxID is the sandbox that an inline secret goes with.
	SandboxID string `json:"sandbox_id,omitempty"`
	// Revision starts at 1 and rises each time the value changes.
	Revision  int       `json:"revision"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// SecretValue is a credential. It prints as "[redacted]"; only JSON encoding
// and a conversion to string reveal it.
type SecretValue string

const redacted = "[redacted]"

func (SecretValue) String() string { return redacted }

// GoString hides the value from the %#v verb.
func (SecretValue) GoString() string { return redacted }
