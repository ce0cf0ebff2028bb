package actions

import (
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func collect(t *testing.T, events ...api.StreamEvent) (shown []string, tail string) {
	out := newOutput(func(line string) { shown = append(shown, line) })
	for _, event := range events {
		if err := out.add(event); err != nil {
			t.Fatal(err)
		}
	}
	out.flush()
	return shown, out.tail()
}

func stdout(text string) api.StreamEvent {
	return api.StreamEvent{Type: api.EventStdout, Data: []byte(text)}
}

func TestOutputIsWholeEscapedLines(t *testing.T) {
	shown, _ := collect(t,
		stdout("caf\xc3"), api.StreamEvent{Type: api.EventStderr, Data: []byte("\x1b[2J\u202e\xff\"\r\n")}, stdout("\xa9\n1%\r2%"),
		api.StreamEvent{Type: api.EventGap}, stdout("a\tb"))
	want := []string{`| \x1b[2J\u202e\xff"`, "| café", "| 1%", "| 2%", "(some output was dropped here)", "| a\tb"}
	if !slices.Equal(shown, want) {
		t.Errorf("got %q, want %q", shown, want)
	}
}

func TestOutputIsBounded(t *testing.T) {
	shown, tail := collect(t, stdout(strings.Repeat("x", 1<<20)), stdout(strings.Repeat("\ny", 10*maxShownLines)), stdout("\nlast"))
	if len(shown) != maxShownLines+1 || shown[0] != "| "+strings.Repeat("x", maxLineBytes)+"..." || !strings.Contains(shown[maxShownLines], "not shown") {
		t.Errorf("%d lines were shown, from %.20q to %q", len(shown), shown[0], shown[len(shown)-1])
	}
	if strings.Count(tail, "| ") != maxTailLines || !strings.HasSuffix(tail, "| last") {
		t.Errorf("the tail is %q", tail)
	}
}
