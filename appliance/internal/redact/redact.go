// Package redact replaces an upstream's echo of a secret by the stand-in, in a
// way that keeps lengths, ranges and streams working.
package redact

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
)

// Echo is a text that the guest must not see, and what it sees instead.
type Echo struct{ Text, StandIn string }

// Format prints the stand-in alone, whatever the verb.
func (e Echo) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "echo of %s", e.StandIn) }

// Options adjust a Redactor.
type Options struct {
	// SpareObjects is for signed requests, whose key never travels. The request
	// is left as it is, and so is the body of a 2xx response that has an ETag.
	SpareObjects bool
}

// Redactor redacts one exchange.
type Redactor struct {
	opts    Options
	matcher *matcher
	asked   *byteRange // what the guest asked for, if Request widened it
}

// New returns a Redactor for one exchange. Of two echoes with one text, the
// earlier gives the stand-in. An empty text is ignored.
func New(echoes []Echo, opts Options) *Redactor {
	return &Redactor{opts: opts, matcher: newMatcher(spell(echoes))}
}

// Memo makes Redactors, and reuses its work while the echoes stay the same.
type Memo struct{ last atomic.Pointer[memory] }

type memory struct {
	echoes  []Echo
	matcher *matcher
}

// New is the function of that name. The caller must not change echoes afterwards.
func (m *Memo) New(echoes []Echo, opts Options) *Redactor {
	if last := m.last.Load(); last != nil && slices.Equal(last.echoes, echoes) {
		return &Redactor{opts: opts, matcher: last.matcher}
	}
	r := New(echoes, opts)
	m.last.Store(&memory{echoes, r.matcher})
	return r
}

// Format prints no echo, whatever the verb.
func (Redactor) Format(f fmt.State, _ rune) { fmt.Fprint(f, "redactor") }

// Request adjusts the header of out, so that the response holds no echo that is
// compressed or cut short. Call it once, before out is signed and sent.
func (r *Redactor) Request(out *http.Request) {
	if r.opts.SpareObjects {
		return
	}
	out.Header.Set("Accept-Encoding", "identity")
	for _, name := range []string{"Grpc-Accept-Encoding", "Connect-Accept-Encoding", "Sec-Websocket-Extensions"} {
		out.Header.Del(name)
	}
	asked, ok := parseRange(out.Header.Values("Range"))
	if !ok || out.Method != http.MethodGet {
		out.Header.Del("Range")
		out.Header.Del("If-Range")
		return
	}
	r.asked = &asked
	out.Header.Set("Range", asked.widened(r.matcher.margin()))
}

// Response rewrites res in place: its status, header, length and body, and its
// trailer by the time that the body returns io.EOF. Closing the new body closes
// the old. The body of a 101 is left for [Redactor.Frames]. Response can wait up
// to a second for a short body, to learn its new length.
//
// After an error res must be closed and withheld. The error's text reads on from
// "withheld, because", and quotes nothing from the upstream.
func (r *Redactor) Response(res *http.Response) error {
	if res.StatusCode == http.StatusSwitchingProtocols {
		if len(res.Header["Sec-Websocket-Extensions"]) > 0 {
			return errors.New("it uses a WebSocket extension that the broker did not offer")
		}
		r.matcher.header(res.Header)
		return nil
	}
	r.matcher.header(res.Trailer) // the names that were announced
	if res.Body != http.NoBody {
		b := &body{from: res.Body, original: res.Body, atEOF: func() { r.matcher.header(res.Trailer) }}
		res.Body = b
		if err := r.rewrite(res, b); err != nil {
			return err
		}
	}
	r.matcher.header(res.Header)
	return nil
}
