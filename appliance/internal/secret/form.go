package secret

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/internal/redact"
)

const authorization = "Authorization"

// form is one way in which a request's header carries a secret.
type form interface {
	holds(h http.Header, standIn string) bool
	// set writes the value over whatever stands in its place.
	set(h http.Header, standIn, value string)
	clear(h http.Header)
	describe(token string) string
}

// template is a header whose text is its parts, joined by the value.
type template struct {
	header string // canonical
	parts  []string
}

// headerForm is presented by any of its templates, and sets them all.
type headerForm []template

var bearerForm = inHeader(authorization, "Bearer ")

func inHeader(name, prefix string) headerForm {
	return headerForm{{header: name, parts: []string{prefix, ""}}}
}

func (f headerForm) holds(h http.Header, standIn string) bool {
	return slices.ContainsFunc(f, func(t template) bool {
		want := strings.Join(t.parts, standIn)
		return slices.ContainsFunc(h[t.header], func(line string) bool {
			if t.header != authorization || !strings.Contains(t.parts[0], " ") {
				return line == want
			}
			scheme, rest, _ := strings.Cut(want, " ")
			got, ok := cutScheme(line, scheme)
			return ok && got == strings.TrimLeft(rest, " ")
		})
	})
}

// cutScheme returns what follows an authentication scheme, which matches in any
// case and with any number of spaces after it.
func cutScheme(line, scheme string) (string, bool) {
	first, rest, _ := strings.Cut(line, " ")
	return strings.TrimLeft(rest, " "), strings.EqualFold(first, scheme)
}

func (f headerForm) set(h http.Header, _, value string) {
	for _, t := range f {
		h.Set(t.header, strings.Join(t.parts, value))
	}
}

func (f headerForm) clear(h http.Header) {
	for _, t := range f {
		h.Del(t.header)
	}
}

func (f headerForm) describe(token string) string {
	lines := make([]string, len(f))
	for i, t := range f {
		lines[i] = t.header + ": " + strings.Join(t.parts, token)
	}
	return strings.Join(lines, ", or ")
}

// basicForm is HTTP Basic. Without a username of its own it puts the value where
// the caller put the stand-in, since some services want a key as the user name.
type basicForm struct{ username string }

// login is the content of a Basic header.
type login struct{ user, password, encoded string }

// findLogin returns the login that holds the stand-in, or else any other, or none.
func findLogin(h http.Header, standIn string) (l login, holds bool) {
	for _, line := range h[authorization] {
		encoded, ok := cutScheme(line, "Basic")
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		if !ok || err != nil {
			continue
		}
		l.encoded = encoded
		l.user, l.password, _ = strings.Cut(string(decoded), ":")
		if l.user == standIn || l.password == standIn {
			return l, true
		}
	}
	return l, false
}

func (basicForm) holds(h http.Header, standIn string) bool {
	_, holds := findLogin(h, standIn)
	return holds
}

func (f basicForm) encode(sent login, standIn, value string) string {
	user, password := cmp.Or(f.username, sent.user, "x"), value
	switch {
	case user != standIn:
	case sent.password == standIn:
		user = "x"
	default:
		user, password = value, sent.password
	}
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

func (f basicForm) set(h http.Header, standIn, value string) {
	sent, _ := findLogin(h, standIn)
	h.Set(authorization, "Basic "+f.encode(sent, standIn, value))
}

// echo maps the whole credential that set would send to the guest's own.
func (f basicForm) echo(h http.Header, standIn, value string) redact.Echo {
	sent, holds := findLogin(h, standIn)
	if !holds {
		sent.encoded = f.encode(sent, standIn, standIn)
	}
	return redact.Echo{Text: f.encode(sent, standIn, value), StandIn: sent.encoded}
}

func (basicForm) clear(h http.Header) { h.Del(authorization) }

func (basicForm) describe(token string) string {
	return "Authorization: Basic with " + token + " as the password or the user name"
}
