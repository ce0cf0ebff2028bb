package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// escape makes text safe to show on one line of a terminal. Control
// characters, invisible ones such as bidirectional overrides, and bytes that
// are not UTF-8 become Go escapes.
func escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// escapeLines escapes a message of several lines. It indents all but the
// first, so that none can pass for a message of its own.
func escapeLines(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	for i, line := range lines {
		if lines[i] = escapeKeepingTabs(strings.TrimSuffix(line, "\r")); i > 0 && lines[i] != "" {
			lines[i] = "  " + lines[i]
		}
	}
	return strings.Join(lines, "\n")
}

func escapeKeepingTabs(line string) string {
	parts := strings.Split(line, "\t")
	for i, part := range parts {
		parts[i] = escape(part)
	}
	return strings.Join(parts, "\t")
}

// copyEscaped copies a log, keeping its tabs and escaping the rest. A carriage
// return, with which progress bars redraw themselves, ends a line. All that has
// arrived is written before it waits for more, but for a part of a character.
func copyEscaped(dst io.Writer, src io.Reader) error {
	in, out := bufio.NewReader(src), bufio.NewWriter(dst)
	for previous := rune(0); ; {
		ahead, err := in.Peek(min(in.Buffered(), utf8.UTFMax))
		for err == nil && !utf8.FullRune(ahead) {
			if err = out.Flush(); err == nil {
				ahead, err = in.Peek(len(ahead) + 1)
			}
		}
		if len(ahead) == 0 && errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil && !errors.Is(err, io.EOF) {
			return errors.Join(err, out.Flush())
		}
		r, size := utf8.DecodeRune(ahead)
		var text string
		switch {
		case previous == '\r' && (r == '\r' || r == '\n'):
		case r == '\r' || r == '\n':
			text = "\n"
		case r == '\t':
			text = "\t"
		default:
			text = escape(string(ahead[:size]))
		}
		if _, err := out.WriteString(text); err != nil {
			return err
		}
		if _, err := in.Discard(size); err != nil {
			return err
		}
		previous = r
	}
}

// escapeJSON escapes what encoding/json leaves raw but a terminal may obey,
// such as C1 controls. The document's meaning stays the same.
func escapeJSON(document string) string {
	var out strings.Builder
	for _, r := range document {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
