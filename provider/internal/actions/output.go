package actions

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Bounds on what a guest can put in Terraform's output.
const (
	maxLineBytes  = 1000
	maxShownLines = 2000
	maxTailLines  = 20
)

// output turns a command's output into lines of progress, and keeps the last ones.
type output struct {
	show    func(string)
	partial map[string][]byte // by stream
	lines   int
	last    []string
}

func newOutput(show func(string)) *output { return &output{show: show, partial: map[string][]byte{}} }

// add takes the next event. A carriage return, with which progress bars redraw
// themselves, ends a line.
func (o *output) add(event api.StreamEvent) error {
	if event.Type == api.EventGap {
		o.flush()
		o.emit("(some output was dropped here)")
		return nil
	}
	line := o.partial[event.Type]
	for _, b := range event.Data {
		if b == '\n' || b == '\r' {
			o.end(line)
			line = line[:0]
		} else if len(line) <= maxLineBytes {
			line = append(line, b)
		}
	}
	o.partial[event.Type] = line
	return nil
}

// flush ends the lines that have not ended.
func (o *output) flush() {
	o.end(o.partial[api.EventStdout])
	o.end(o.partial[api.EventStderr])
	clear(o.partial)
}

// end marks a line as the guest's, so that it cannot pass for Terraform's or the provider's.
func (o *output) end(line []byte) {
	if len(line) > maxLineBytes {
		o.emit("| " + escape(line[:maxLineBytes]) + "...")
	} else if len(line) > 0 {
		o.emit("| " + escape(line))
	}
}

func (o *output) emit(line string) {
	switch o.lines++; {
	case o.lines <= maxShownLines:
		o.show(line)
	case o.lines == maxShownLines+1:
		o.show("(the rest of the output is not shown)")
	}
	o.last = append(o.last[max(0, len(o.last)+1-maxTailLines):], line)
}

// tail returns the end of a message. Terraform does not wrap lines that are indented.
func (o *output) tail() string {
	if len(o.last) == 0 {
		return ""
	}
	return ". Its output ends:\n\n  " + strings.Join(o.last, "\n  ")
}

// escape writes as Go escapes the bytes that are not UTF-8 and the characters
// that a terminal would obey or hide.
func escape(line []byte) string {
	var out strings.Builder
	for len(line) > 0 {
		r, size := utf8.DecodeRune(line)
		if r == '\t' || unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.Write(line[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(string(line[:size])), `"`))
		}
		line = line[size:]
	}
	return out.String()
}
