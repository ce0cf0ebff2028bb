package store

import (
	"database/sql/driver"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"
)

// PostgreSQL's text holds neither NUL nor invalid UTF-8, and SQLite's holds both.
// So such a byte, or a byte of a mark, is stored as a mark and two hex digits.
// The marks are the first and the last character, which keeps the order against
// ASCII. This is a stored format.
const (
	lowMark  = '\x01'
	highMark = utf8.MaxRune
)

func hasMark(text string) bool {
	return strings.IndexByte(text, lowMark) >= 0 || strings.Contains(text, string(highMark))
}

func escape(text string) string {
	if strings.IndexByte(text, 0) < 0 && !hasMark(text) && utf8.ValidString(text) {
		return text
	}
	var out []byte
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r <= lowMark:
			out = hex.AppendEncode(append(out, lowMark), []byte{text[0]})
		case r == highMark || r == utf8.RuneError && size == 1:
			out, size = hex.AppendEncode(utf8.AppendRune(out, highMark), []byte{text[0]}), 1
		default:
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(out)
}

func unescape(text string) string {
	if !hasMark(text) {
		return text
	}
	var out []byte
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		part := []byte(text[:size])
		if (r == lowMark || r == highMark) && len(text) >= size+2 {
			if decoded, err := hex.DecodeString(text[size : size+2]); err == nil {
				part, size = decoded, size+2
			}
		}
		out, text = append(out, part...), text[size:]
	}
	return string(out)
}

func escapeAll(args []driver.NamedValue) []driver.NamedValue {
	args = slices.Clone(args)
	for i, arg := range args {
		switch value := arg.Value.(type) {
		case string:
			args[i].Value = escape(value)
		case []string:
			escaped := make([]string, len(value))
			for j, text := range value {
				escaped[j] = escape(text)
			}
			args[i].Value = escaped
		}
	}
	return args
}
