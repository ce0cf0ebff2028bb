// Package untrusted makes a guest's text fit for a message.
package untrusted

import (
	"strings"
	"unicode"
)

// Head returns at most the first limit bytes of text, made printable.
func Head(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return printable(text)
}

// Tail returns at most the last limit bytes of text, made printable.
func Tail(text string, limit int) string {
	if len(text) > limit {
		text = "..." + text[len(text)-limit:]
	}
	return printable(text)
}

// printable leaves valid UTF-8 with no control character but newline and tab.
func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case r == '\n' || r == '\t' || unicode.IsGraphic(r):
			return r
		}
		return unicode.ReplacementChar
	}, text))
}
