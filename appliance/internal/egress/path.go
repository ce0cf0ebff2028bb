package egress

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	maxPrefixBytes = 1024
	// maxDecodings is how many layers of percent-encoding are looked through.
	// A path with more is taken to be hiding something.
	maxDecodings = 4
)

// lookalikes are what some servers take for a slash or a dot, directly or
// after Unicode normalisation.
var lookalikes = strings.NewReplacer(
	`\`, "/", "\uff0f", "/", "\uff3c", "/", "\ufe68", "/", "\u2215", "/", "\u2216", "/",
	"\uff0e", ".", "\ufe52", ".", "\u2024", ".", "\u2025", "..", "\ufe30", "..",
)

// pathPrefix is the decoded segments that a path must start with. With none,
// it covers every path.
type pathPrefix []string

func parsePrefix(field, text string) (pathPrefix, error) {
	if len(text) > maxPrefixBytes {
		return nil, api.Invalid(field, "is %d bytes long; use at most %d", len(text), maxPrefixBytes)
	}
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return nil, api.Invalid(field, `is empty; write a path such as "/repos/acme"`)
	case strings.Contains(text, "://"):
		return nil, api.Invalid(field, `is a URL; write only its path, such as "/repos/acme"`)
	case strings.ContainsAny(text, "?#"):
		return nil, api.Invalid(field, "has a query or a fragment, which rules do not match; end it before the '?' or '#'")
	case text[0] != '/':
		return nil, api.Invalid(field, "%q does not start with '/'; write %q", text, "/"+text)
	case strings.Contains(text, "*"):
		return nil, api.Invalid(field, "%q has a '*', but a prefix already covers all below it; remove the '*', or write %%2A for the character itself", text)
	case strings.Contains(text, "//"):
		return nil, api.Invalid(field, "%q has an empty segment; remove the doubled '/'", text)
	case strings.ContainsFunc(text, unicode.IsControl):
		return nil, api.Invalid(field, "%q has a control character; remove it", text)
	case text == "/":
		return pathPrefix{}, nil
	}
	var prefix pathPrefix
	for segment := range strings.SplitSeq(strings.TrimSuffix(text[1:], "/"), "/") {
		decoded, err := url.PathUnescape(segment)
		if err != nil {
			return nil, api.Invalid(field, "%q has a '%%' that starts no escape; write %%25 for the character itself", text)
		}
		prefix = append(prefix, decoded)
	}
	if MayClimb(text) {
		return nil, api.Invalid(field, "%q has a '.' or '..' segment, or an encoding that could hide one; write the path that it stands for", text)
	}
	return prefix, nil
}

// reading is an escaped path, and what servers can make of it.
type reading struct {
	sent string
	// valid is true if it starts with a slash and all its escapes are whole.
	valid bool
	// climbs is true if any server could find a dot segment in it.
	climbs bool
	// names are its segments to a server that ignores doubled slashes and
	// parameters, and decodes again and again.
	names []string
}

func read(path string) reading {
	_, err := url.PathUnescape(path)
	r := reading{sent: path, valid: err == nil && strings.HasPrefix(path, "/")}
	segments, ok := looseSegments(path)
	r.climbs = !ok
	for _, segment := range segments {
		if name := strings.TrimFunc(segment, isFiller); name != "" {
			r.names = append(r.names, name)
		} else if strings.Contains(segment, ".") {
			r.climbs = true
		}
	}
	return r
}

// covers reports whether a path lies under the prefix however the upstream reads it.
//
// Servers disagree on whether an encoded slash or a backslash divides segments.
// Only a plain slash divides them here, so the leading segments are the
// prefix's own in either reading, and what follows can leave only by climbing.
func (p pathPrefix) covers(path reading) bool {
	if len(p) == 0 {
		return true
	}
	if !path.valid || path.climbs {
		return false
	}
	rest := path.sent[1:]
	for _, want := range p {
		var segment string
		if segment, rest, _ = strings.Cut(rest, "/"); len(segment) > len("%00")*len(want) {
			return false
		}
		if got, err := url.PathUnescape(segment); err != nil || got != want {
			return false
		}
	}
	return true
}

// mayCover reports whether any server could read a path as lying under the prefix.
func (p pathPrefix) mayCover(path reading) bool {
	want := read(p.String()).names
	return path.climbs || len(path.names) >= len(want) && slices.EqualFunc(path.names[:len(want)], want, strings.EqualFold)
}

// String returns the prefix escaped, as parsePrefix reads it.
func (p pathPrefix) String() string {
	escaped := make([]string, len(p))
	for i, segment := range p {
		escaped[i] = strings.ReplaceAll(url.PathEscape(segment), "*", "%2A")
	}
	return "/" + strings.Join(escaped, "/")
}

// looseSegments splits a path as the most forgiving server would. It returns
// false if the path's encoding could hide anything.
func looseSegments(path string) ([]string, bool) {
	for i, decoded := 0, decodeLayer(path); decoded != path; i++ {
		if i == maxDecodings {
			return nil, false
		}
		path, decoded = decoded, decodeLayer(decoded)
	}
	// Overlong UTF-8 can spell a dot or a slash.
	if !utf8.ValidString(path) {
		return nil, false
	}
	segments := strings.Split(lookalikes.Replace(path), "/")
	for i, segment := range segments {
		if end := strings.IndexAny(segment, ";?#\x00"); end >= 0 {
			segments[i] = segment[:end]
		}
	}
	return segments, true
}

// isFiller reports whether some server drops r from the ends of a segment.
func isFiller(r rune) bool { return r == '.' || unicode.IsSpace(r) || unicode.IsControl(r) }

// MayClimb reports whether any server could find a dot segment in an escaped path.
func MayClimb(path string) bool { return read(path).climbs }

// CleanPath resolves the dot segments of an escaped path as RFC 3986 does. It
// leaves those on which servers disagree, such as "..;" and "..%2f".
func CleanPath(path string) string {
	rest, ok := strings.CutPrefix(path, "/")
	if !ok {
		return path
	}
	var kept []string
	segments := strings.Split(rest, "/")
	for i, segment := range segments {
		decoded, _ := url.PathUnescape(segment) // what does not decode is no dot segment
		if decoded != "." && decoded != ".." {
			kept = append(kept, segment)
			continue
		}
		if decoded == ".." {
			kept = kept[:max(0, len(kept)-1)]
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

// suggestPrefix returns a valid prefix that covers path and is short enough
// for a message, or "" if there is none but "/".
func suggestPrefix(path string) string {
	const longest = 200
	path, _, _ = strings.Cut(strings.ReplaceAll(path, "*", "%2A"), "//")
	if len(path) > longest {
		path = path[:max(0, strings.LastIndexByte(path[:longest], '/'))]
	}
	if prefix, err := parsePrefix("", path); err != nil || len(prefix) == 0 {
		return ""
	}
	return path
}

// decodeLayer decodes each %XX and %uXXXX, and leaves any other '%'.
func decodeLayer(path string) string {
	if !strings.Contains(path, "%") {
		return path
	}
	out := make([]byte, 0, len(path))
	for i := 0; i < len(path); i++ {
		rest := path[i+1:]
		switch {
		case path[i] != '%':
			out = append(out, path[i])
		case len(rest) >= 2 && isHex(rest[:2]):
			code, _ := strconv.ParseUint(rest[:2], 16, 8)
			out, i = append(out, byte(code)), i+2
		case len(rest) >= 5 && (rest[0] == 'u' || rest[0] == 'U') && isHex(rest[1:5]):
			code, _ := strconv.ParseUint(rest[1:5], 16, 16)
			out, i = utf8.AppendRune(out, rune(code)), i+5
		default:
			out = append(out, '%')
		}
	}
	return string(out)
}

func isHex(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'f') })
}
