package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	value   = "sk-Real/Value+0123=="
	standIn = "ingle_standin_abcdefghijklmnopqrstuvwxyz"
)

// inPlace is what overwrites value where a length is kept.
var inPlace = standIn[:len(value)]

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func redactorFor(texts ...string) *Redactor {
	var echoes []Echo
	for _, text := range texts {
		echoes = append(echoes, Echo{text, standIn})
	}
	return New(echoes, Options{})
}

func redacted(r *Redactor, s string, by replacement) string {
	return string(must(io.ReadAll(r.matcher.reader(iotest.OneByteReader(strings.NewReader(s)), by))))
}

func TestEscapedEchoes(t *testing.T) {
	const text = `a/b+c= <"é'>&\~`
	var inXML strings.Builder
	if err := xml.EscapeText(&inXML, []byte(text)); err != nil {
		t.Fatal(err)
	}
	r := redactorFor(text)
	for _, echo := range []string{
		text, url.QueryEscape(text), url.PathEscape(text), strings.ToLower(url.QueryEscape(text)),
		html.EscapeString(text), inXML.String(), strings.Trim(string(must(json.Marshal(text))), `"`),
		`a/b+c= <\"é'>&\\~`,
		`a/b+c= <\"\u00e9'>&\\~`,
		`a\/b+c= <\"\u00e9'>&\\~`,
		`a/b\u002Bc= \u003C\u0022\u00E9\u0027\u003E\u0026\\~`,
		`a/b%2Bc%3D%20%3C%22%C3%A9%27%3E%26%5C~`,
		`a%2Fb%2Bc%3D%20%3C%22%C3%A9'%3E%26%5C~`,
		`a/b+c= &lt;&quot;é&#x27;&gt;&amp;\~`,
	} {
		if got := redacted(r, "("+echo+")", wholeStandIn); got != "("+standIn+")" {
			t.Errorf("%s became %s", echo, got)
		}
		if got := redacted(r, echo, sameLength); got != (standIn + strings.Repeat("*", 40))[:len(echo)] {
			t.Errorf("%s became %s in place", echo, got)
		}
	}
}

func TestBase64StillDecodes(t *testing.T) {
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding, base64.RawURLEncoding} {
		for _, text := range []string{"a???>>>~~~z", "a???>>>~~~yz", "a???>>>~~~xyz"} {
			r := redactorFor(text)
			for _, before := range []string{"", "u", "u:", "us:"} {
				for _, after := range []string{"", "!", "!!", " and more"} {
					echo := encoding.EncodeToString([]byte(before + text + after))
					// The first and last byte can share a character with their neighbours.
					got := string(must(encoding.DecodeString(redacted(r, echo, wholeStandIn))))
					if !strings.HasPrefix(got, before) || !strings.Contains(got, standIn[1:len(standIn)-1]) || !strings.HasSuffix(got, after) {
						t.Errorf("%q became %q", before+text+after, got)
					}
					got = string(must(encoding.DecodeString(redacted(r, echo, sameLength))))
					if len(got) != len(before+text+after) || !strings.Contains(got, standIn[1:len(text)-1]) {
						t.Errorf("%q became %q in place", before+text+after, got)
					}
				}
			}
		}
	}
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	if got := redacted(redactorFor(value), encode(value), wholeStandIn); got != encode(standIn) {
		t.Errorf("the value alone became %s", got)
	}
	if got := redacted(redactorFor("too short"), encode("too short"), wholeStandIn); got != encode("too short") {
		t.Errorf("a short value became %s", got)
	}
}

func TestWhichEchoWins(t *testing.T) {
	r := New([]Echo{{"", "0"}, {"abc", "1"}, {"abcdef", "2"}, {"abc", "3"}, {"x/y", "4"}, {"x%2Fy", "5"}}, Options{})
	if got := redacted(r, "abcdef x%2Fy x%2fy abcde", wholeStandIn); got != "2 5 4 1de" {
		t.Errorf("got %q", got)
	}
	if got := redacted(New(nil, Options{}), value, wholeStandIn); got != value {
		t.Errorf("with no echoes got %q", got)
	}
}

func TestOnlyAPossibleEchoIsHeldBack(t *testing.T) {
	from, send := io.Pipe()
	body := redactorFor("secret").matcher.reader(from, wholeStandIn)
	for _, step := range [][2]string{
		{"data: 1\n\n", "data: 1\n\n"},
		{"a sec", "a "},
		{"ond sec", "second "},
		{"ret.secre", standIn + "."},
	} {
		go fmt.Fprint(send, step[0])
		buf := make([]byte, 100)
		if got := string(buf[:must(body.Read(buf))]); got != step[1] {
			t.Errorf("after %q got %q, want %q", step[0], got, step[1])
		}
	}
	send.CloseWithError(io.ErrUnexpectedEOF)
	if rest, err := io.ReadAll(body); len(rest) > 0 || err == nil {
		t.Errorf("a broken stream gave %q, %v", rest, err)
	}
}

func TestAnEchoInAHeadersNameIsDropped(t *testing.T) {
	header := http.Header{"X-Secretvalue": {"1"}, "X-Other": {"2"}}
	redactorFor("SecretValue").matcher.header(header)
	if len(header) != 1 || header.Get("X-Other") != "2" {
		t.Errorf("got %v", header)
	}
}

func TestTextIsNotPrinted(t *testing.T) {
	e, r := Echo{value, standIn}, redactorFor(value)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		for _, v := range []any{e, &e, []Echo{e}, r, *r, struct{ r *Redactor }{r}} {
			if got := fmt.Sprintf(verb, v); strings.Contains(got, value) || strings.Contains(got, fmt.Sprintf("%x", value)) {
				t.Errorf("%s of %T: %s", verb, v, got)
			}
		}
	}
}

// FuzzReader compares the reader, on a stream cut up in any way, with a plain search.
func FuzzReader(f *testing.F) {
	f.Add("aabaab", "aab", "aabaabaabaab aaba", uint8(3))
	f.Add("aabaab", "", "aaabaab", uint8(0))
	f.Add(value, "0123456789abcdefghijklm", strings.Repeat("some text "+value+url.QueryEscape(value), 17)+value[:9], uint8(200))
	f.Fuzz(func(t *testing.T, first, second, filler string, size uint8) {
		m := redactorFor(first, second).matcher
		body := filler
		for _, s := range m.spellings {
			body += s.text + filler[:min(len(filler), int(size))] + s.text[:len(s.text)/2]
		}
		for _, by := range []replacement{wholeStandIn, sameLength} {
			var pairs []string
			for _, s := range m.spellings {
				if len(s.fitted) != len(s.text) {
					t.Fatalf("%q does not fit %q", s.fitted, s.text)
				}
				pairs = append(pairs, s.text, by(&s))
			}
			var parts []io.Reader
			for part := range slices.Chunk([]byte(body), int(size)+1) {
				parts = append(parts, bytes.NewReader(part))
			}
			got := must(io.ReadAll(m.reader(iotest.DataErrReader(io.MultiReader(parts...)), by)))
			if want := strings.NewReplacer(pairs...).Replace(body); string(got) != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func BenchmarkReader(b *testing.B) {
	random := make([]byte, 4<<20)
	must(rand.NewChaCha8([32]byte{}).Read(random))
	var text []byte
	for i := 0; len(text) < len(random); i++ {
		text = fmt.Appendf(text, `{"id":%d,"status":"success","text":"she sells sea shells, so ask-%x"}`+"\n", i, random[i:i+8])
	}
	for _, secret := range []string{"sk-ant-api03-Zm9vYmFyYmF6cXV4/0123456789+abcdef", "s3cr3t/8"} {
		for name, data := range map[string][]byte{"random": random, "text": text} {
			b.Run(fmt.Sprintf("%s/secret of %d", name, len(secret)), func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				m := redactorFor(secret).matcher
				for b.Loop() {
					must(io.Copy(io.Discard, m.reader(bytes.NewReader(data), wholeStandIn)))
				}
			})
		}
	}
}

func BenchmarkNew(b *testing.B) {
	for name, text := range map[string]string{"key": strings.Repeat("sk-0123456", 5), "session token": strings.Repeat(value, 50)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				redactorFor(text)
			}
		})
	}
}
