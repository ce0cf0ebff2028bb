package journal

import (
	"math"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// pieces reports a text as it comes. It joins the entry before it while that
// waits, and no entry ends inside a character. The journal's lock guards it.
type pieces struct {
	journal *Journal
	like    protocol.Entry
	last    *queued
	// held is the start of a character, of stdout and of stderr.
	held map[bool]string
}

// add returns how many entries it began.
func (p *pieces) add(stderr bool, data []byte) (begun int) {
	text := p.held[stderr] + string(data)
	whole := protocol.WholeRunes(text)
	if p.held == nil {
		p.held = map[bool]string{}
	}
	p.held[stderr] = strings.Clone(text[whole:])
	// JSON would do this too, and so take a piece beyond its size.
	for text = strings.ToValidUTF8(text[:whole], "\uFFFD"); text != ""; {
		size := len(text)
		if size > pieceBytes {
			size = protocol.WholeRunes(text[:pieceBytes])
		}
		if last := p.last; last != nil && !last.gone && last.Stderr == stderr && len(last.Text)+size <= pieceBytes {
			last.Text += text[:size]
			p.journal.bytes[last.Kind] += size
		} else {
			e := p.like
			e.Stderr, e.Text = stderr, text[:size]
			p.last, begun = p.journal.add(e), begun+1
		}
		text = text[size:]
	}
	return begun
}

// Command reports a command's output and its end.
type Command struct {
	pieces
	room int
	full bool
}

// Command returns the reporter of a command.
func (j *Journal) Command(id string, what protocol.Reporting) *Command {
	c := &Command{pieces: pieces{journal: j, like: protocol.Entry{Kind: protocol.EntryOutput, Command: id}}, room: what.OutputBytes}
	if what.Log {
		c.like.Kind, c.room = protocol.EntryLog, math.MaxInt
	}
	return c
}

// Output reports some of the command's output, up to its limit.
func (c *Command) Output(stderr bool, data []byte) {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	if c.full {
		return
	}
	kept := min(len(data), max(c.room, 0))
	c.room -= kept + protocol.PieceCost*c.add(stderr, data[:kept])
	if c.full = kept < len(data); c.full {
		marker := dropped(protocol.EntryOutput, protocol.OutputBeyondLimit)
		marker.Command = c.like.Command
		c.journal.add(marker)
	}
}

// End reports the command's end.
func (c *Command) End(exit protocol.Exit, took time.Duration) {
	c.journal.Add(protocol.Entry{
		Kind: protocol.EntryCommand, Action: protocol.ActionEnd, Command: c.like.Command, Exit: &exit, DurationMS: took.Milliseconds(),
	})
}
