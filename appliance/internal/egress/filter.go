package egress

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Limits on the lists in one rule.
const (
	MaxPorts        = 64
	MaxMethods      = 32
	MaxPathPrefixes = 64
)

var methodPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z_-]{0,31}$`)

// Filter selects HTTP requests by method and path. The zero Filter selects all.
// Admits takes a path with no query, escaped exactly as the upstream gets it.
type Filter struct {
	methods  []string
	prefixes []pathPrefix
}

// ParseFilter reads the methods and path_prefixes of field. Its error is an api.Invalid.
func ParseFilter(field string, methods, prefixes []string) (f Filter, err error) {
	if f.methods, err = parseList(field+".methods", methods, MaxMethods, parseMethod); err != nil {
		return Filter{}, err
	}
	f.prefixes, err = parseList(field+".path_prefixes", prefixes, MaxPathPrefixes, parsePrefix)
	return f, err
}

func parseList[In, Out any](field string, list []In, limit int, parse func(string, In) (Out, error)) (parsed []Out, _ error) {
	if len(list) > limit {
		return nil, api.Invalid(field, "has %d entries; use at most %d", len(list), limit)
	}
	for i, entry := range list {
		out, err := parse(api.Index(field, i), entry)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, out)
	}
	return parsed, nil
}

func parseMethod(field, text string) (string, error) {
	text = strings.TrimSpace(text)
	if !methodPattern.MatchString(text) || strings.EqualFold(text, "any") || strings.EqualFold(text, "all") {
		return "", api.Invalid(field, `%.40q is not an HTTP method; write one such as "GET" in each entry, or leave methods out to match all`, text)
	}
	if strings.EqualFold(text, "connect") {
		return "", api.Invalid(field, "CONNECT is never forwarded, since it would reach other hosts; allow those hosts instead")
	}
	return strings.ToUpper(text), nil
}

// Selects reports whether the filter tells requests apart, so that each must be read.
func (f Filter) Selects() bool { return len(f.methods) > 0 || len(f.prefixes) > 0 }

// Admits reports whether a request matches however the upstream reads it.
func (f Filter) Admits(method, path string) bool {
	if !f.Selects() {
		return true
	}
	_, ok := f.surely(method, read(path))
	return ok
}

// surely is Admits, and also returns the filter cut down to the prefix that matched.
func (f Filter) surely(method string, path reading) (Filter, bool) {
	if len(f.methods) > 0 && !slices.Contains(f.methods, method) {
		return f, false
	}
	return f.narrow(func(p pathPrefix) bool { return p.covers(path) })
}

// possibly is surely for a request that matches as some upstream could read it.
func (f Filter) possibly(method string, path reading) (Filter, bool) {
	if len(f.methods) > 0 && !slices.Contains(f.methods, strings.ToUpper(method)) {
		return f, false
	}
	return f.narrow(func(p pathPrefix) bool { return p.mayCover(path) })
}

func (f Filter) narrow(matches func(pathPrefix) bool) (Filter, bool) {
	i := slices.IndexFunc(f.prefixes, matches)
	if i < 0 {
		return f, len(f.prefixes) == 0
	}
	f.prefixes = f.prefixes[i : i+1]
	return f, true
}
