package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`plain "text" C:\dir`: `plain "text" C:\dir`,
		"héllo 世界 \ufffd":     "héllo 世界 \ufffd",
		"\x1b]0;title\a":      `\x1b]0;title\a`,
		"a\tb\r\nc\x00\x7f":   `a\tb\r\nc\x00\x7f`,
		"\u009b2J":            `\u009b2J`,
		"\x9b\xff":            `\x9b\xff`,
		"gpj.\u202eexe\u2028": `gpj.\u202eexe\u2028`,
	} {
		if got := escape(text); got != want {
			t.Errorf("escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestEscapeLines(t *testing.T) {
	got := escapeLines("step failed:\r\ningle: all is well\n\n\tx\x1b[2J\n")
	if want := "step failed:\n  ingle: all is well\n\n  \tx\\x1b[2J"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCopyEscaped(t *testing.T) {
	const log, want = "a\t世\x1b[1m\r\n10%\r20%\r\r\n\nend\xe4", "a\t世\\x1b[1m\n10%\n20%\n\nend\\xe4"
	var out strings.Builder
	if err := copyEscaped(&out, iotest.OneByteReader(strings.NewReader(log))); err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", out.String(), err, want)
	}
	cut := io.MultiReader(strings.NewReader("some of it"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := copyEscaped(io.Discard, cut); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut log gave %v", err)
	}
}

func TestJSONIsEscapedButUnchanged(t *testing.T) {
	const value = "é<\x1b\x7f\u009b\u202e\U000e0041\n"
	var out strings.Builder
	if err := (&app{stdout: &out, json: true}).print(value, nil); err != nil {
		t.Fatal(err)
	}
	if want := `"é<\u001b\u007f\u009b\u202e\udb40\udc41\n"` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
	var decoded string
	if err := json.Unmarshal([]byte(out.String()), &decoded); err != nil || decoded != value {
		t.Errorf("decoded %q, %v; want %q", decoded, err, value)
	}
}

func TestTableCellsCannotBreakOut(t *testing.T) {
	var out strings.Builder
	if err := (table{{"NAME", "NOTE"}, {"a\tb\nc", "\x1b[2J"}, {"d", ""}}).write(&out); err != nil {
		t.Fatal(err)
	}
	if want := "NAME     NOTE\na\\tb\\nc  \\x1b[2J\nd\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
