// Package sigv4 signs a guest's request to AWS again, with the real keys.
package sigv4

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/ingle-sh/ingle/appliance/api"
)

var keyIDPattern = regexp.MustCompile(`^[A-Za-z0-9._@+$-]+$`)

// Keys are an AWS credential.
type Keys struct{ credentials aws.Credentials }

// Format prints no key, whatever the verb.
func (Keys) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[redacted]") }

// ParseKeys reads a secret's value. Its error is an api.Invalid that holds no part of it.
func ParseKeys(value string) (Keys, error) {
	id, rest, _ := strings.Cut(value, ":")
	key, token, hasToken := strings.Cut(rest, ":")
	var fault string
	switch {
	case strings.HasPrefix(value, "{"):
		fault = "is JSON"
	case key == "":
		fault = "has no secret access key after a ':'"
	case strings.ContainsFunc(value, unicode.IsSpace):
		fault = "has a space"
	case !keyIDPattern.MatchString(id):
		fault = "does not start with an access key ID"
	case hasToken && token == "":
		fault = "ends with a ':' but no session token"
	case !hasToken && len(id) == 20 && strings.HasPrefix(id, "ASIA"):
		fault = "has a temporary access key but not its session token"
	default:
		return Keys{aws.Credentials{AccessKeyID: id, SecretAccessKey: key, SessionToken: token}}, nil
	}
	return Keys{}, api.Invalid("value", "%s; write ACCESS_KEY_ID:SECRET_ACCESS_KEY, with :SESSION_TOKEN after it for temporary keys", fault)
}

// Texts returns what a response must not show. When S3 rejects a signature, it
// quotes the session token as spaced hex too.
func (k Keys) Texts() []string {
	c := k.credentials
	if c.SessionToken == "" {
		return []string{c.AccessKeyID, c.SecretAccessKey}
	}
	return []string{c.AccessKeyID, c.SecretAccessKey, c.SessionToken, fmt.Sprintf("% x", c.SessionToken)}
}
