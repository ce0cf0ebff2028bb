package api

import (
	"regexp"
	"time"
)

// The kinds of Principal.
const (
	KindPerson  = "person"
	KindService = "service"
)

// PrincipalSpec declares a person or a service in a team.
type PrincipalSpec struct {
	// Name may be an e-mail address. It never changes, since the audit trail has it.
	Name string `json:"name"`
	// Kind defaults to KindPerson. It is a label, and grants nothing.
	Kind string `json:"kind,omitempty"`
	// Disabled ends its tokens, sessions and open calls, and the previews that it
	// made. Until it is enabled again its keys and OIDC trusts are refused, and
	// so are the previews of its sandboxes. Its sandboxes are kept as they are.
	Disabled bool `json:"disabled,omitempty"`
}

// Principal holds keys, owns objects and is named in the audit trail.
type Principal struct {
	ID     string `json:"id"`
	TeamID string `json:"team_id"`
	PrincipalSpec
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// PrincipalUpdate changes a principal.
type PrincipalUpdate struct {
	Kind     *string `json:"kind,omitempty"`
	Disabled *bool   `json:"disabled,omitempty"`
}

// MaxPrincipalNameLength leaves room for an e-mail address.
const MaxPrincipalNameLength = 128

var principalPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@+-]*$`)

// CheckPrincipalName is CheckName for a principal.
func CheckPrincipalName(name string) error {
	switch {
	case name == "" || IsID(name):
		return CheckName(name)
	case len(name) > MaxPrincipalNameLength:
		return Invalid("name", "is %d bytes long; use at most %d", len(name), MaxPrincipalNameLength)
	case !principalPattern.MatchString(name):
		return Invalid("name", "%q is not a valid name; use letters, digits, '.', '_', '-', '+' and '@', starting with a letter or digit", name)
	}
	return nil
}

// Ownership says whose a sandbox, snapshot or secret is now.
type Ownership struct {
	OwnerID string `json:"owner_id"`
	// OwnerName is that of the principal. An operator who acted in the team from
	// outside it is "default/NAME".
	OwnerName string `json:"owner_name"`
}

// GrantSpec lets a principal use one object that is not its own. Exactly one
// of Sandbox, Snapshot and Secret is set.
type GrantSpec struct {
	Principal string `json:"principal"`
	Sandbox   string `json:"sandbox,omitempty"`
	Snapshot  string `json:"snapshot,omitempty"`
	Secret    string `json:"secret,omitempty"`
}

// Grant never changes, and ends with its object or its principal.
type Grant struct {
	ID     string `json:"id"`
	TeamID string `json:"team_id"`
	GrantSpec
	PrincipalID   string `json:"principal_id"`
	PrincipalName string `json:"principal_name"`
	// ObjectID and ObjectName are those of its sandbox, snapshot or secret.
	ObjectID   string    `json:"object_id"`
	ObjectName string    `json:"object_name"`
	CreatedAt  time.Time `json:"created_at"`
}
