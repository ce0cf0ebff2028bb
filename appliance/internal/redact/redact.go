// Package redact replaces an upstream's echo of a secret by the stand-in.
package redact

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Redactor replaces an upstream's echo of a secret by the stand-in.
type Redactor struct {
	echoes []echo    // the longest first
	starts [256]bool // the first bytes of echoes
}

type echo struct {
	text, standIn []byte
}

// Echo is a text that the guest must not see, and what it sees instead.
type Echo struct{ Text, StandIn string }

// Format prints the stand-in alone, whatever the verb.
func (e Echo) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "echo of %s", e.StandIn) }

// Options adjust a Redactor.
type Options struct{ SpareObjects bool }

// New returns a Redactor for one exchange. Of two with one value, the
// earlier gives the stand-in.
func New(grants []Echo, _ Options) *Redactor {
	r := &Redactor{}
	for _, grant := range grants {
		for _, text := range spellings(grant.Text) {
			if !slices.ContainsFunc(r.echoes, func(e echo) bool { return string(e.text) == text }) {
				r.echoes = append(r.echoes, echo{[]byte(text), []byte(grant.StandIn)})
				r.starts[text[0]] = true
			}
		}
	}
	slices.SortStableFunc(r.echoes, func(a, b echo) int { return cmp.Compare(len(b.text), len(a.text)) })
	return r
}

// spellings returns value as it is, and as JSON and URLs commonly escape it.
func spellings(value string) []string {
	quoted, _ := json.Marshal(value) // a string always encodes
	minimal := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	return []string{
		value,
		minimal, strings.ReplaceAll(minimal, "/", `\/`), string(quoted[1 : len(quoted)-1]),
		url.QueryEscape(value), url.PathEscape(value),
	}
}

// scan appends src to dst with its echoes replaced. It stops at a tail of src
// that more bytes could make into an echo, and returns that tail as held.
func (r *Redactor) scan(dst, src []byte) (out, held []byte) { return r.replace(dst, src, true) }

// whole appends src, to which nothing will be added, to dst with its echoes replaced.
func (r *Redactor) whole(dst, src []byte) []byte {
	out, _ := r.replace(dst, src, false)
	return out
}

func (r *Redactor) replace(dst, src []byte, more bool) (out, held []byte) {
	copied := 0
	for i := 0; i < len(src); i++ {
		if !r.starts[src[i]] {
			continue
		}
		rest := src[i:]
		for _, e := range r.echoes {
			if bytes.HasPrefix(rest, e.text) {
				dst = append(append(dst, src[copied:i]...), e.standIn...)
				copied = i + len(e.text)
				i = copied - 1
				break
			}
			if more && bytes.HasPrefix(e.text, rest) {
				return append(dst, src[copied:i]...), rest
			}
		}
	}
	return append(dst, src[copied:]...), nil
}

// header redacts the values of h, and drops a field whose name holds an echo.
func (r *Redactor) header(h http.Header) {
	for name, values := range h {
		// A name's case is changed in transit.
		lower := bytes.ToLower([]byte(name))
		if slices.ContainsFunc(r.echoes, func(e echo) bool { return bytes.Contains(lower, bytes.ToLower(e.text)) }) {
			delete(h, name)
			continue
		}
		for i, value := range values {
			values[i] = string(r.whole(nil, []byte(value)))
		}
	}
}

// reader redacts a stream. It holds back only bytes that could begin an echo,
// and drops those if the stream breaks.
func (r *Redactor) reader(from io.Reader) io.Reader { return &redactingReader{redactor: r, from: from} }

type redactingReader struct {
	redactor *Redactor
	from     io.Reader
	held     []byte
	ready    bytes.Buffer
	err      error
}

func (r *redactingReader) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.from.Read(p)
		r.held = append(r.held, p[:n]...)
		r.ready.Reset()
		out, held := r.redactor.scan(r.ready.AvailableBuffer(), r.held)
		if errors.Is(r.err, io.EOF) {
			out = r.redactor.whole(out, held)
		}
		r.ready.Write(out)
		r.held = append(r.held[:0], held...)
	}
	if r.ready.Len() == 0 {
		return 0, r.err
	}
	return r.ready.Read(p)
}

// askForPlainResponse removes from a request what would let the response hold
// an echo compressed, or only in part.
func askForPlainResponse(h http.Header) {
	h.Set("Accept-Encoding", "identity")
	for _, name := range []string{"Range", "If-Range", "Grpc-Accept-Encoding", "Sec-Websocket-Extensions"} {
		h.Del(name)
	}
}

// plainBody returns a response's body in a form that can be searched for echoes.
func plainBody(res *http.Response) (io.Reader, error) {
	if res.StatusCode == http.StatusPartialContent {
		return nil, errors.New("it is only a range of the content")
	}
	if codings(res.Header["Grpc-Encoding"]) != "" {
		return nil, errors.New("its gRPC messages are compressed")
	}
	switch codings(res.Header["Content-Encoding"]) {
	case "":
		return res.Body, nil
	case "gzip", "x-gzip":
		return &gunzipper{from: res.Body}, nil
	default:
		return nil, errors.New("its Content-Encoding is neither identity nor gzip")
	}
}

// codings returns the codings in a header's lines, in lower case, joined by
// commas, and without "identity".
func codings(lines []string) string {
	list := strings.FieldsFunc(strings.ToLower(strings.Join(lines, ",")), func(r rune) bool { return r == ',' || r == ' ' })
	return strings.Join(slices.DeleteFunc(list, func(coding string) bool { return coding == "identity" }), ",")
}

// gunzipper reads nothing until it is read, so a slow body does not delay the
// response's header.
type gunzipper struct {
	from io.Reader
	gzip *gzip.Reader
}

func (g *gunzipper) Read(p []byte) (n int, err error) {
	if g.gzip == nil {
		if g.gzip, err = gzip.NewReader(g.from); err != nil {
			return 0, err
		}
	}
	return g.gzip.Read(p)
}

// Request adjusts the headers of out, before it is signed and sent.
func (r *Redactor) Request(out *http.Request) { askForPlainResponse(out.Header) }

// Response rewrites res in place. An error says why it must be withheld.
func (r *Redactor) Response(res *http.Response) error {
	if res.StatusCode == http.StatusSwitchingProtocols {
		if len(res.Header["Sec-Websocket-Extensions"]) > 0 {
			return errors.New("it chose a WebSocket extension that was not offered")
		}
		r.header(res.Header)
		return nil
	}
	plain := io.Reader(res.Body)
	if res.ContentLength != 0 && res.Request.Method != http.MethodHead && res.StatusCode != http.StatusNoContent && res.StatusCode != http.StatusNotModified {
		var err error
		if plain, err = plainBody(res); err != nil {
			return err
		}
		res.Header.Del("Content-Encoding")
		res.Header.Del("Content-Length")
		res.ContentLength = -1
	}
	r.header(res.Header)
	res.Header.Del("Accept-Ranges")
	res.Body = &body{r.reader(plain), res.Body, func() { r.header(res.Trailer) }}
	return nil
}

type body struct {
	from io.Reader
	io.Closer
	atEnd func()
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if err == io.EOF {
		b.atEnd()
	}
	return n, err
}
