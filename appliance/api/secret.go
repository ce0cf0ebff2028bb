package api

import "time"

// The types of SecretAuth.
const (
	AuthBearer = "bearer"  // Authorization: Bearer VALUE
	AuthAPIKey = "api-key" // HEADER: PREFIXVALUE
)

// SecretAuth says where in a request a secret goes.
type SecretAuth struct {
	Type string `json:"type"`
	// Header and Prefix belong to AuthAPIKey, which needs a Header.
	Header string `json:"header,omitempty"`
	Prefix string `json:"prefix,omitempty"`
}

// SecretSpec declares a secret, all but its value.
type SecretSpec struct {
	Name string `json:"name"`
	// Hosts are the only places the value is sent: names, or "*.domain".
	Hosts []string    `json:"hosts,omitempty"`
	Auth  *SecretAuth `json:"auth,omitempty"`
}

// SecretCreate makes a secret.
type SecretCreate struct {
	SecretSpec
	Value SecretValue `json:"value"`
}

// SecretUpdate changes a secret. Bound sandboxes see it on their next request.
type SecretUpdate struct {
	Name  *string      `json:"name,omitempty"`
	Hosts *[]string    `json:"hosts,omitempty"`
	Auth  *SecretAuth  `json:"auth,omitempty"`
	Value *SecretValue `json:"value,omitempty"`
}

// Secret is a secret's spec and status. The value is never returned.
type Secret struct {
	ID string `json:"id"`
	SecretSpec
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
