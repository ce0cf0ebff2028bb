package secret

import (
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/publicsuffix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

const (
	maxHeaderBytes = 128
	maxPrefixBytes = 128
)

// reservedHeaders route or frame a request, or are rewritten on the way.
var reservedHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Expect", "Host",
	"If-Range", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Range", "Sec-Websocket-Extensions", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// CheckSpec checks all of a secret but its value. Its error is an api.Invalid.
func CheckSpec(spec api.SecretSpec) error {
	if err := api.CheckName(spec.Name); err != nil {
		return err
	}
	if _, err := parseHosts(spec.Hosts); err != nil {
		return err
	}
	_, err := parseAuth(spec.Auth)
	return err
}

func parseHosts(hosts []string) ([]egress.Pattern, error) {
	if len(hosts) == 0 {
		return nil, api.Invalid("hosts", `is required; list the hosts that may receive the value, such as ["api.github.com"]`)
	}
	if len(hosts) > api.MaxSecretHosts {
		return nil, api.Invalid("hosts", "has %d entries; use at most %d", len(hosts), api.MaxSecretHosts)
	}
	patterns := make([]egress.Pattern, len(hosts))
	for i, text := range hosts {
		field := api.Index("hosts", i)
		pattern, err := egress.ParsePattern(field, text)
		if err != nil {
			return nil, err
		}
		if pattern.Wildcard && isPublicSuffix(pattern.Name) {
			return nil, api.Invalid(field, "%q covers names that anyone can hold; name the hosts, or a domain of your own below %s", pattern, pattern.Name)
		}
		patterns[i] = pattern
	}
	return patterns, nil
}

// isPublicSuffix reports whether strangers can hold names below domain. It
// asks about a child, to catch a domain whose children are each a suffix too.
func isPublicSuffix(domain string) bool {
	suffix, _ := publicsuffix.PublicSuffix("x." + domain)
	return len(suffix) >= len(domain)
}

// headerForm is how a request carries a secret: "HEADER: PREFIXVALUE".
type headerForm struct {
	header string // canonical
	prefix string
	// scheme is true if the prefix is an authentication scheme, which matches
	// in any case and with any number of spaces after it.
	scheme bool
}

func parseAuth(auth *api.SecretAuth) (headerForm, error) {
	if auth == nil {
		return headerForm{}, api.Invalid("auth", `is required; use { type = %q } or { type = %q, header = "X-Api-Key" }`, api.AuthBearer, api.AuthAPIKey)
	}
	switch auth.Type {
	case api.AuthBearer:
		if auth.Header != "" {
			return headerForm{}, api.Invalid("auth.header", "does not go with type %q; remove it, or use type %q", api.AuthBearer, api.AuthAPIKey)
		}
		if auth.Prefix != "" {
			return headerForm{}, api.Invalid("auth.prefix", "does not go with type %q; remove it, or use type %q", api.AuthBearer, api.AuthAPIKey)
		}
		return headerForm{header: "Authorization", prefix: "Bearer ", scheme: true}, nil
	case api.AuthAPIKey:
		return parseAPIKey(auth.Header, auth.Prefix)
	default:
		return headerForm{}, api.Invalid("auth.type", "%.40q is not a type; use %q or %q", auth.Type, api.AuthBearer, api.AuthAPIKey)
	}
}

func parseAPIKey(header, prefix string) (headerForm, error) {
	header = http.CanonicalHeaderKey(strings.TrimSpace(header))
	var err error
	switch {
	case header == "":
		err = api.Invalid("auth.header", `is required with type %q; name the header that carries the key, such as "X-Api-Key"`, api.AuthAPIKey)
	case len(header) > maxHeaderBytes:
		err = api.Invalid("auth.header", "is %d bytes long; use at most %d", len(header), maxHeaderBytes)
	case !httpguts.ValidHeaderFieldName(header):
		err = api.Invalid("auth.header", `is not a header's name; write only the name, such as "X-Api-Key", with no colon or space`)
	case slices.Contains(reservedHeaders, header):
		err = api.Invalid("auth.header", `%s controls how a request is sent and cannot carry a secret; name a header such as "X-Api-Key"`, header)
	case len(prefix) > maxPrefixBytes:
		err = api.Invalid("auth.prefix", "is %d bytes long; use at most %d", len(prefix), maxPrefixBytes)
	case strings.ContainsFunc(prefix, func(r rune) bool { return r < ' ' || r > '~' }):
		err = api.Invalid("auth.prefix", `has a control or non-ASCII character; use plain text such as "Token "`)
	case strings.HasPrefix(prefix, " "):
		err = api.Invalid("auth.prefix", "starts with a space, which HTTP drops; remove it")
	}
	return headerForm{header: header, prefix: prefix}, err
}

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
	case strings.HasPrefix(value, StandInPrefix):
		return api.Invalid(field, "is a sandbox's stand-in; give the real credential")
	}
	return nil
}
