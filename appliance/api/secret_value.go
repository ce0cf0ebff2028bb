package api

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// StandInMark is in every stand-in, and in no secret's value.
const StandInMark = "ingle_standin_"

// Check checks that a value can travel in a header. Its error holds no part of the value.
func (v SecretValue) Check() error {
	const field = "value"
	value := string(v)
	switch {
	case value == "":
		return Invalid(field, "is empty; check that the variable or file it comes from is set")
	case len(value) > MaxSecretBytes:
		return Invalid(field, "is %d bytes long; use at most %d", len(value), MaxSecretBytes)
	case strings.HasSuffix(value, "\n"):
		return Invalid(field, "ends with a newline, as files and echo leave; remove it with trimspace() in Terraform or printf %%s in a shell")
	case strings.HasSuffix(value, "\r"):
		return Invalid(field, "ends with a carriage return, as Windows line endings leave; remove it, with trimspace() in Terraform")
	case strings.TrimRightFunc(value, unicode.IsSpace) != value:
		return Invalid(field, "ends with a space or a tab; remove it, with trimspace() in Terraform")
	case strings.TrimLeftFunc(value, unicode.IsSpace) != value:
		return Invalid(field, "starts with white space; remove it, with trimspace() in Terraform")
	case strings.HasPrefix(value, "\ufeff"):
		return Invalid(field, "starts with a byte order mark; save the file it comes from without one")
	case strings.ContainsAny(value, "\r\n"):
		return Invalid(field, "has a line break, which an HTTP header cannot carry; give the credential on one line")
	case strings.ContainsFunc(value, unicode.IsControl):
		return Invalid(field, "has a control character, which an HTTP header cannot carry; copy the credential again")
	case !utf8.ValidString(value):
		return Invalid(field, "is not UTF-8 text; give the credential as the service expects it in a header")
	case strings.Contains(value, StandInMark):
		return Invalid(field, "is a sandbox's stand-in; give the real credential")
	}
	return nil
}
