package secret

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	maxHeaderBytes   = 128
	maxPrefixBytes   = 128
	maxUsernameBytes = 256
	maxTemplateBytes = 1024
	maxTemplates     = 8
)

// reservedHeaders route or frame a request, or are rewritten on the way.
var reservedHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Expect", "Host",
	"If-Range", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Range", "Sec-Websocket-Extensions", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

var (
	placeholderPattern = regexp.MustCompile(`\{\{\s*value\s*\}\}`)
	gitPathPattern     = regexp.MustCompile(`\.git/|/info/refs$|/git-(upload|receive)-pack$|/info/lfs/`)
)

// auth is how a secret goes to a host: by signing, or in any of some forms.
type auth struct {
	signs bool
	forms []form
}

func anyOf(forms ...form) auth { return auth{forms: forms} }

func (a auth) presented(c Call, standIn string) []form {
	return slices.DeleteFunc(slices.Clone(a.forms), func(f form) bool { return !f.holds(c.Header, standIn) })
}

// usual returns the form for a call that presents none. Git servers take only Basic.
func (a auth) usual(path string) form {
	for _, f := range a.forms {
		if _, basic := f.(basicForm); basic && gitPathPattern.MatchString(path) {
			return f
		}
	}
	return a.forms[0]
}

func (a auth) describe(token string) (texts []string) {
	if a.signs {
		return []string{"an AWS Signature Version 4 with " + token + " as the access key ID"}
	}
	for _, f := range a.forms {
		texts = append(texts, f.describe(token))
	}
	return texts
}

func parseAuth(field string, a api.SecretAuth) (auth, error) {
	types := []string{api.AuthBearer, api.AuthAPIKey, api.AuthBasic, api.AuthCustom, api.AuthAWSSigV4}
	if !slices.Contains(types, a.Type) {
		return auth{}, api.Invalid(field+".type", "%.40q is not a type; use one of %s", a.Type, strings.Join(types, ", "))
	}
	for _, part := range []struct {
		name, owner string
		set         bool
	}{
		{"header", api.AuthAPIKey, a.Header != ""},
		{"prefix", api.AuthAPIKey, a.Prefix != ""},
		{"username", api.AuthBasic, a.Username != ""},
		{"headers", api.AuthCustom, len(a.Headers) > 0},
	} {
		if part.set && a.Type != part.owner {
			return auth{}, api.Invalid(field+"."+part.name, "does not go with type %q; remove it, or use type %q", a.Type, part.owner)
		}
	}
	switch a.Type {
	case api.AuthAPIKey:
		return parseAPIKey(field, a)
	case api.AuthBasic:
		if strings.Contains(a.Username, ":") {
			return auth{}, api.Invalid(field+".username", "has a ':', which Basic cannot carry in a user name; give the password as the value")
		}
		return anyOf(basicForm{username: a.Username}), checkText(field+".username", a.Username, maxUsernameBytes)
	case api.AuthCustom:
		return parseCustom(field+".headers", a.Headers)
	case api.AuthAWSSigV4:
		return auth{signs: true}, nil
	}
	return anyOf(bearerForm), nil
}

func parseAPIKey(field string, a api.SecretAuth) (auth, error) {
	name, err := parseHeaderName(field+".header", a.Header)
	if err != nil {
		return auth{}, err
	}
	return anyOf(inHeader(name, a.Prefix)), checkText(field+".prefix", a.Prefix, maxPrefixBytes)
}

func parseCustom(field string, headers map[string]string) (auth, error) {
	if len(headers) == 0 || len(headers) > maxTemplates {
		return auth{}, api.Invalid(field, `has %d entries; give 1 to %d, such as { "X-Auth" = "key={{ value }}" }`, len(headers), maxTemplates)
	}
	var f headerForm
	for _, key := range slices.Sorted(maps.Keys(headers)) {
		field, text := api.Key(field, key), headers[key]
		name, err := parseHeaderName(field, key)
		if err != nil {
			return auth{}, err
		}
		parts := placeholderPattern.Split(text, -1)
		switch {
		case slices.ContainsFunc(f, func(t template) bool { return t.header == name }):
			err = api.Invalid(field, "names %s a second time, since case does not count; remove one", name)
		case len(parts) < 2:
			err = api.Invalid(field, "has no {{ value }}; write that where the value goes")
		case strings.Contains(strings.Join(parts, " "), "{{"):
			err = api.Invalid(field, "has a placeholder other than {{ value }}, which is the only one; remove it")
		case strings.HasSuffix(text, " "):
			err = api.Invalid(field, "ends with a space, which HTTP drops; remove it")
		default:
			err = checkText(field, strings.Join(parts, "x"), maxTemplateBytes)
		}
		if err != nil {
			return auth{}, err
		}
		f = append(f, template{header: name, parts: parts})
	}
	return anyOf(f), nil
}

func parseHeaderName(field, text string) (name string, err error) {
	name = http.CanonicalHeaderKey(strings.TrimSpace(text))
	switch {
	case name == "":
		err = api.Invalid(field, `is required; name the header that carries the key, such as "X-Api-Key"`)
	case len(name) > maxHeaderBytes:
		err = api.Invalid(field, "is %d bytes long; use at most %d", len(name), maxHeaderBytes)
	case !httpguts.ValidHeaderFieldName(name):
		err = api.Invalid(field, `is not a header's name; write only the name, such as "X-Api-Key", with no colon or space`)
	case slices.Contains(reservedHeaders, name):
		err = api.Invalid(field, `%s controls how a request is sent and cannot carry a secret; name a header such as "X-Api-Key"`, name)
	}
	return name, err
}

// checkText checks text that goes before the value in a header.
func checkText(field, text string, limit int) error {
	switch {
	case len(text) > limit:
		return api.Invalid(field, "is %d bytes long; use at most %d", len(text), limit)
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
		return api.Invalid(field, "has a control or non-ASCII character; use plain text")
	case strings.HasPrefix(text, " "):
		return api.Invalid(field, "starts with a space; remove it")
	}
	return nil
}
