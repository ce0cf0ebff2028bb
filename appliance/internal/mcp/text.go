package mcp

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// budget bounds the content of one result, in bytes of JSON.
const budget = 32 << 10

// cost returns how many bytes a decoded character takes in a JSON string.
func cost(r rune) int {
	switch {
	case r == '"' || r == '\\' || r == '\n' || r == '\r' || r == '\t':
		return len(`\n`)
	case r < ' ' || r == '\u2028' || r == '\u2029':
		return len(`\u0000`)
	}
	return utf8.RuneLen(r)
}

// fitHead returns the longest start of data that fits in room, in whole characters.
func fitHead(data []byte, room int) []byte {
	end := 0
	for end < len(data) {
		r, size := utf8.DecodeRune(data[end:])
		if room -= cost(r); room < 0 {
			break
		}
		end += size
	}
	return data[:end]
}

// fitTail returns the longest end of data that fits in room, in whole characters.
func fitTail(data []byte, room int) []byte {
	start := len(data)
	for start > 0 {
		r, size := utf8.DecodeLastRune(data[:start])
		if room -= cost(r); room < 0 {
			break
		}
		start -= size
	}
	return data[start:]
}

// wholeStart drops the rest of a character that began before data.
func wholeStart(data []byte) []byte {
	for range utf8.UTFMax - 1 {
		if len(data) > 0 && !utf8.RuneStart(data[0]) {
			data = data[1:]
		}
	}
	return data
}

// wholeEnd drops the start of a character that goes on after data.
func wholeEnd(data []byte) []byte { return data[:protocol.WholeRunes(string(data))] }

// textRange returns the whole characters in the first limit bytes of data that
// fit in the budget. It has at least one, so that a reader always moves on.
func textRange(data []byte, limit int) []byte {
	if limit < len(data) {
		_, first := utf8.DecodeRune(data)
		data = data[:max(first, len(wholeEnd(data[:limit])))]
	}
	return fitHead(data, budget)
}

// asText has U+FFFD for each byte that is not UTF-8.
func asText(data []byte) string { return string([]rune(string(data))) }

// clip returns text that fits in room, ending in "..." if it was cut.
func clip(text string, room int) string {
	head := fitHead([]byte(text[:min(len(text), room+utf8.UTFMax)]), room)
	if len(head) < len(text) {
		return asText(head) + "..."
	}
	return asText(head)
}

// isBinary reports whether over a quarter of data is NUL or not UTF-8. A log
// with a few stray bytes is still text.
func isBinary(data []byte) bool {
	odd := 0
	for rest := data; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r == 0 || r == utf8.RuneError && size == 1 {
			odd++
		}
		rest = rest[size:]
	}
	return odd*4 > len(data)
}

// window keeps the start and the end of what is written to it, in constant memory.
type window struct {
	head, tail []byte
	total      int64
}

// windowSide is more than can be shown, so that where a side was cut never is.
const windowSide = budget + utf8.UTFMax

func (w *window) Write(p []byte) (int, error) {
	w.total += int64(len(p))
	w.head = append(w.head, p[:min(len(p), windowSide-len(w.head))]...)
	if w.tail = append(w.tail, p[max(0, len(p)-windowSide):]...); len(w.tail) > 2*windowSide {
		w.tail = w.tail[:copy(w.tail, w.tail[len(w.tail)-windowSide:])]
	}
	return len(p), nil
}

// holdBack forgets a last character that is not yet whole.
func (w *window) holdBack() {
	whole := wholeEnd(w.tail)
	w.total -= int64(len(w.tail) - len(whole))
	w.head, w.tail = w.head[:min(int64(len(w.head)), w.total)], whole
}

// excerpt is what a model is shown of a window.
type excerpt struct {
	text   string
	binary bool
	// omitted is how many bytes were left out, after the first omittedAt.
	omitted, omittedAt int64
}

// excerpt returns all of the text if it fits in room, which is at most budget,
// and else its start and its end.
func (w *window) excerpt(room int) excerpt {
	if isBinary(slices.Concat(w.head, w.tail)) {
		return excerpt{text: fmt.Sprintf("[%d bytes of binary data]", w.total), binary: true, omitted: w.total}
	}
	if all := fitHead(w.head, room); int64(len(all)) == w.total {
		return excerpt{text: asText(all)}
	}
	head, tail := fitHead(w.head, room/2), fitTail(w.tail, room/2)
	omitted := w.total - int64(len(head)+len(tail))
	return excerpt{
		text:    fmt.Sprintf("%s\n[... %d bytes left out ...]\n%s", asText(head), omitted, asText(tail)),
		omitted: omitted, omittedAt: int64(len(head)),
	}
}
