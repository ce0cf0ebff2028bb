package audit

import (
	"context"
	"io"
	"strings"

	"golang.org/x/time/rate"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	consoleBytesPerSecond = 4 << 10
	consoleBurst          = 256 << 10
)

// pieces records a guest's text as it comes. Text joins the entry before it
// while that is still queued, and no entry ends inside a character.
type pieces struct {
	trail *Trail
	// held is the start of a character, by stream.
	held map[string]string
	// last went into the batch with this number. Trail.mu guards its text.
	last  *store.AuditEntry
	batch int64
}

// add records event.Text, and returns how many entries that began.
func (p *pieces) add(about Subject, event api.AuditEvent) (begun int) {
	text := p.held[event.Stream] + event.Text
	whole := protocol.WholeRunes(text)
	if p.held == nil {
		p.held = map[string]string{}
	}
	p.held[event.Stream] = strings.Clone(text[whole:])
	for text = hideKeys(text[:whole]); text != ""; text = text[len(event.Text):] {
		if event.Text = text; len(text) > maxTextBytes {
			event.Text = text[:protocol.WholeRunes(text[:maxTextBytes])]
		}
		e := newEntry(about, event)
		queued := p.trail.enqueue(queueBytes, func(b *batch) {
			if p.last != nil && p.batch == b.number && p.last.Stream == e.Stream && len(p.last.Text)+len(e.Text) <= maxTextBytes {
				p.last.Text, b.bytes = hideKeys(p.last.Text+e.Text), b.bytes+len(e.Text)
				return
			}
			b.add(e)
			p.last, p.batch, begun = e, b.number, begun+1
		})
		if !queued {
			p.trail.lose(e)
		}
	}
	return begun
}

// Output records the output of one attached command, up to the limit. It is
// not for concurrent use.
type Output struct {
	pieces
	about Subject
	event api.AuditEvent
	room  int
	full  bool
}

// Output returns the recorder of a command's output.
func (t *Trail) Output(ctx context.Context, about Subject, commandID string) *Output {
	c := CallerOf(ctx)
	return &Output{pieces: pieces{trail: t}, about: about, room: t.OutputBytes(), event: api.AuditEvent{
		Kind: api.AuditOutput, Source: api.SourceGuest, CommandID: commandID, Actor: c.Actor, TokenID: c.TokenID, RequestID: c.RequestID,
	}}
}

// Tee returns a writer that records one stream, and passes it on to w.
func (o *Output) Tee(stream string, w io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		if !o.full {
			event, kept := o.event, min(len(p), max(o.room, 0))
			event.Stream, event.Text, o.full = stream, string(p[:kept]), kept < len(p)
			o.room -= kept + protocol.PieceCost*o.add(o.about, event)
			if o.full {
				marker := dropped(api.AuditOutput, api.SourceGuest, protocol.OutputBeyondLimit)
				marker.CommandID = event.CommandID
				o.trail.Record(context.Background(), o.about, marker)
			}
		}
		return w.Write(p)
	})
}

// Console returns a writer that records a guest's console, at a limited rate.
// It is not for concurrent use.
func (t *Trail) Console(about func() Subject) io.Writer {
	text, allowed := pieces{trail: t}, allowance{Limiter: rate.NewLimiter(consoleBytesPerSecond, consoleBurst)}
	return writerFunc(func(p []byte) (int, error) {
		if ok, mark := allowed.take(len(p)); ok {
			text.add(about(), api.AuditEvent{Kind: api.AuditConsole, Source: api.SourceGuest, Text: string(p)})
		} else if mark {
			t.Record(context.Background(), about(), dropped(api.AuditConsole, api.SourceGuest, "the console is printing too fast to be recorded"))
			text.last = nil
		}
		return len(p), nil
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
