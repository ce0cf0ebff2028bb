package secret

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/appliance/api"
)

// CheckValue checks that a value can travel in a header. Its error is an
// api.Invalid that holds no part of the value.
func CheckValue(v api.SecretValue) error {
	const field = "value"
	value := string(v)
	switch {
	case value == "":
		return api.Invalid(field, "is empty; check that the variable or file it comes from is set")
	case len(value) > api.MaxSecretBytes:
		return api.Invalid(field, "is %d bytes long; use at most %d", len(value), api.MaxSecretBytes)
	case strings.HasSuffix(value, "\n"):
		return api.Invalid(field, "ends with a newline, as files and echo leave; remove it with trimspace() in Terraform or printf %%s in a shell")
	case strings.HasSuffix(value, "\r"):
		return api.Invalid(field, "ends with a carriage return, as Windows line endings leave; remove it, with trimspace() in Terraform")
	case strings.TrimRightFunc(value, unicode.IsSpace) != value:
		return api.Invalid(field, "ends with a space or a tab; remove it, with trimspace() in Terraform")
	case strings.TrimLeftFunc(value, unicode.IsSpace) != value:
		return api.Invalid(field, "starts with white space; remove it, with trimspace() in Terraform")
	case strings.HasPrefix(value, "\ufeff"):
		return api.Invalid(field, "starts with a byte order mark; save the file it comes from without one")
	case strings.ContainsAny(value, "\r\n"):
		return api.Invalid(field, "has a line break, which an HTTP header cannot carry; give the credential on one line")
	case strings.ContainsFunc(value, unicode.IsControl):
		return api.Invalid(field, "has a control character, which an HTTP header cannot carry; copy the credential again")
	case !utf8.ValidString(value):
		return api.Invalid(field, "is not UTF-8 text; give the credential as the service expects it in a header")
	case strings.Contains(value, StandInPrefix):
		return api.Invalid(field, "is a sandbox's stand-in; give the real credential")
	}
	return nil
}
