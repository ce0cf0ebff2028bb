package redact

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// padding lengthens a stand-in. JSON, URLs and HTML all take it as it is.
	padding = "*"
	// minBase64 is the shortest text whose base64 is sought. Twelve characters of
	// that depend on the text alone, which is too many to match by chance.
	minBase64 = 10
)

// spelling is one way to write an echo.
type spelling struct {
	text    string
	standIn string // written the same way
	fitted  string // the stand-in at the length of text
}

// spell returns the distinct spellings of echoes.
func spell(echoes []Echo) []spelling {
	var all []spelling
	seen := map[string]bool{"": true}
	add := func(s spelling) {
		if !seen[s.text] {
			seen[s.text] = true
			all = append(all, s)
		}
	}
	for _, e := range echoes {
		add(spelling{e.Text, e.StandIn, fit(e.StandIn, len(e.Text))})
	}
	for _, e := range echoes {
		if strings.ContainsFunc(e.Text, func(c rune) bool { return !isPlain(c) }) {
			for _, escape := range escapers {
				if text := escape(e.Text); !seen[text] {
					add(spelling{text, escape(e.StandIn), fit(e.StandIn, len(text))})
				}
			}
		}
		if len(e.Text) >= minBase64 {
			spellBase64(e, base64.StdEncoding, add)
			spellBase64(e, base64.URLEncoding, add)
		}
	}
	return all
}

// fit cuts or pads s to n bytes.
func fit(s string, n int) string {
	return s[:min(n, len(s))] + strings.Repeat(padding, max(0, n-len(s)))
}

// spellBase64 adds e as it appears in base64 after 0, 1 and 2 other bytes, both
// at the end of the data and with more to follow. A character that shares bits
// with a neighbouring byte is not part of a spelling.
func spellBase64(e Echo, encoding *base64.Encoding, add func(spelling)) {
	fitted := fit(e.StandIn, len(e.Text))
	// What follows still decodes if the length changes by a multiple of three.
	aligned := e.StandIn
	for len(aligned)%3 != len(e.Text)%3 {
		aligned += padding
	}
	for before := range 3 {
		start := (before*8 + 5) / 6
		last := func(s string) string {
			return encoding.EncodeToString(append(make([]byte, before), s...))[start:]
		}
		inner := func(s string) string { return last(s)[:(before+len(s))*8/6-start] }
		add(spelling{inner(e.Text), inner(aligned), inner(fitted)})
		add(spelling{last(e.Text), last(e.StandIn), last(fitted)})
	}
}

// isPlain reports whether every escaper leaves c as it is.
func isPlain(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.'
}

// escapers write a text as common libraries do, which differ in what they escape.
var escapers = func() []func(string) string {
	all := []func(string) string{
		func(s string) string {
			quoted, _ := json.Marshal(s) // a string always encodes
			return string(quoted[1 : len(quoted)-1])
		},
		jsonStyle{}.escape,           // JavaScript
		jsonStyle{short: "/"}.escape, // org.json
		htmlStyle(),                  // XML text
		htmlStyle(`"`, "&quot;"),     // XML attributes
		htmlStyle(`"`, "&quot;", "'", "&apos;"),
		htmlStyle(`"`, "&quot;", "'", "&#39;"),
		htmlStyle(`"`, "&quot;", "'", "&#039;"),             // PHP
		htmlStyle(`"`, "&quot;", "'", "&#x27;"),             // Python
		htmlStyle(`"`, "&#34;", "'", "&#39;"),               // Go, Jinja
		htmlStyle(`"`, "&#34;", "'", "&#39;", "+", "&#43;"), // Go's templates
	}
	for _, digits := range []string{"0123456789abcdef", "0123456789ABCDEF"} {
		all = append(all,
			jsonStyle{digits: digits, ascii: true}.escape,                   // Python
			jsonStyle{digits: digits, ascii: true, short: "/"}.escape,       // PHP
			jsonStyle{digits: digits, long: "<>&"}.escape,                   // Rails
			jsonStyle{digits: digits, long: "<>&='"}.escape,                 // Gson
			jsonStyle{digits: digits, ascii: true, long: "<>&'+`\""}.escape, // .NET
			urlStyle{digits, "~", "+"}.escape,                               // Go's and Python's queries
			urlStyle{digits, "~", "%20"}.escape,                             // RFC 3986
			urlStyle{digits, "~/", "%20"}.escape,                            // Python's paths
			urlStyle{digits, "~$&+=:@", "%20"}.escape,                       // Go's paths
			urlStyle{digits, "~!*'()", "%20"}.escape,                        // JavaScript
			urlStyle{digits, "*", "+"}.escape,                               // forms
			urlStyle{digits, "", "+"}.escape,                                // PHP
		)
	}
	return all
}()

type jsonStyle struct {
	digits string
	short  string // what gets a backslash, besides quotes and backslashes
	long   string // what is written as \uXXXX
	ascii  bool   // so is all that is not ASCII
}

func (j jsonStyle) escape(s string) string {
	out := make([]byte, 0, len(s))
	for _, c := range s {
		switch {
		case isPlain(c):
			out = append(out, byte(c))
		case strings.ContainsRune(j.long, c) || j.ascii && c >= utf8.RuneSelf:
			for _, u := range utf16.AppendRune(nil, c) {
				out = append(out, '\\', 'u', j.digits[u>>12], j.digits[u>>8&15], j.digits[u>>4&15], j.digits[u&15])
			}
		case c == '"' || c == '\\' || strings.ContainsRune(j.short, c):
			out = append(out, '\\', byte(c))
		default:
			out = utf8.AppendRune(out, c)
		}
	}
	return string(out)
}

type urlStyle struct {
	digits string
	kept   string // what is not escaped, besides plain characters
	space  string
}

func (u urlStyle) escape(s string) string {
	out := make([]byte, 0, len(s))
	for _, c := range []byte(s) {
		switch {
		case isPlain(rune(c)) || strings.IndexByte(u.kept, c) >= 0:
			out = append(out, c)
		case c == ' ':
			out = append(out, u.space...)
		default:
			out = append(out, '%', u.digits[c>>4], u.digits[c&15])
		}
	}
	return string(out)
}

// htmlStyle escapes &, < and >, and the given pairs of character and entity.
func htmlStyle(pairs ...string) func(string) string {
	return strings.NewReplacer(append(pairs, "&", "&amp;", "<", "&lt;", ">", "&gt;")...).Replace
}
