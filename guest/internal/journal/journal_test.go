package journal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/guest/protocol"
)

func logged(text string) protocol.Entry { return protocol.Entry{Kind: protocol.EntryLog, Text: text} }

func textOf(entries []protocol.Entry) (text string) {
	for _, e := range entries {
		text += e.Text
	}
	return text
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.200q, want %.200q", what, got, want)
	}
}

// drain takes and confirms every batch.
func drain(t *testing.T, j *Journal) (all []protocol.Entry) {
	t.Helper()
	for after := j.confirmed; ; after++ {
		batch := j.Ask(after).Take()
		if len(batch.Entries) == 0 {
			return all
		}
		if encoded, _ := json.Marshal(batch); len(encoded) > protocol.MaxJournalBytes || len(batch.Entries) > protocol.MaxJournalEntries {
			t.Fatalf("a batch has %d entries in %d bytes", len(batch.Entries), len(encoded))
		}
		all = append(all, batch.Entries...)
	}
}

func TestABatchIsRepeatedUntilItIsConfirmed(t *testing.T) {
	j := New()
	j.Add(logged("a"))
	expect(t, "the first batch", textOf(j.Ask(0).Wait(t.Context()).Entries), "a")
	j.Add(logged("b"))
	slow := j.Ask(0)
	expect(t, "the same again", textOf(j.Ask(0).Take().Entries), "a")
	next := j.Ask(1)
	expect(t, "a call that was overtaken", textOf(slow.Take().Entries), "")
	expect(t, "one that came late", textOf(j.Ask(0).Take().Entries), "")
	expect(t, "the second batch", textOf(next.Take().Entries), "b")
}

// An appliance that gave up would close its connection, and the guest would not look idle.
func TestAWaitForNothingIsAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		expect(t, "the batch", textOf(New().Ask(0).Wait(t.Context()).Entries), "")
		expect(t, "the wait", time.Since(began).String(), protocol.JournalWait.String())
	})
}

func TestARestoredGuestGoesByTheAppliancesNumber(t *testing.T) {
	j := New()
	j.Add(logged("before the snapshot"))
	frozen := j.Ask(7)
	frozen.Take()

	j.Clear()
	j.Reconnect()
	j.Add(logged("fork"))
	expect(t, "a call that was frozen in the snapshot", textOf(frozen.Wait(t.Context()).Entries), "")
	expect(t, "a fork's first batch", textOf(j.Ask(0).Take().Entries), "fork")

	j.Reconnect()
	j.Add(logged("rollback"))
	expect(t, "the batch after a rollback", textOf(j.Ask(30).Take().Entries), "rollback")
}

func TestANoisyKindCostsOnlyItself(t *testing.T) {
	j := New()
	noisy := j.Command("noisy", protocol.Reporting{Log: true})
	for range 100 {
		noisy.Output(false, make([]byte, 64<<10))
	}
	j.Command("quiet", protocol.Reporting{}).End(protocol.Exit{Code: 3}, 0)
	entries := drain(t, j)
	if kept := strings.Count(textOf(entries), "\x00"); kept < kindBytes/2 || kept > kindBytes+pieceBytes {
		t.Errorf("%d bytes were kept", kept)
	}
	end, marker := entries[len(entries)-2], entries[len(entries)-1]
	if end.Command != "quiet" || end.Exit.Code != 3 || marker.Action != protocol.ActionDrop || marker.Kind != protocol.EntryLog {
		t.Errorf("the last entries are %+v and %+v", end, marker)
	}
}

func TestOutputIsCutBetweenCharactersAndAtItsLimit(t *testing.T) {
	j, text := New(), strings.Repeat("€", pieceBytes)
	c := j.Command("c", protocol.Reporting{OutputBytes: 1 << 20})
	c.Output(false, []byte(text[:4]))
	entries := drain(t, j)
	c.Output(false, []byte(text[4:]))
	entries = append(entries, drain(t, j)...)
	for _, e := range entries {
		if !utf8.ValidString(e.Text) {
			t.Errorf("an entry is cut inside a character: %.20q", e.Text)
		}
	}
	expect(t, "the output", textOf(entries), text)
	expect(t, "what the command still holds", c.last.Text, "")

	c.Output(false, []byte(strings.Repeat("caf\xe9 ", pieceBytes)))
	entries = drain(t, j)
	for _, e := range entries {
		if len(e.Text) > pieceBytes {
			t.Errorf("an entry has %d bytes", len(e.Text))
		}
	}
	expect(t, "output that is not UTF-8", textOf(entries), strings.Repeat("caf\uFFFD ", pieceBytes))

	c = j.Command("c", protocol.Reporting{OutputBytes: 10 * protocol.PieceCost})
	for i := range 1000 {
		c.Output(i%2 == 0, []byte("x"))
	}
	expect(t, "tiny pieces", textOf(drain(t, j)), strings.Repeat("x", 10)+protocol.OutputBeyondLimit)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALogFileIsFollowed(t *testing.T) {
	j, path := New(), filepath.Join(t.TempDir(), "log")
	logs := &Logs{Journal: j}
	defer logs.Follow(nil)
	add := func(text string) {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		check(t, err)
		_, err = f.WriteString(text)
		check(t, err)
		check(t, f.Close())
	}
	look := func() string { logs.Look(); return textOf(drain(t, j)) }

	add("old\n")
	logs.Follow([]string{path, filepath.Dir(path), "/dev/zero"})
	add("new\n")
	expect(t, "what was added", look(), "new\n")
	logs.Follow([]string{path})
	add("last\n")
	check(t, os.Rename(path, path+".1"))
	add("rotated\n")
	expect(t, "a rotation", look(), "last\nrotated\n")
	check(t, os.WriteFile(path, []byte("cut\n"), 0o600))
	expect(t, "a truncation", look(), "cut\n")
	check(t, os.Truncate(path, 1<<30))
	if text := look(); !strings.Contains(text, "bytes were skipped") || len(text) > 2*pieceBytes {
		t.Errorf("a flood gave %d bytes, which start %.80q", len(text), text)
	}
}

func TestALogFileOnAMountThatHangsHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := make(chan struct{})
		logs, began := &Logs{Journal: New(), beforeOpen: func() { <-answer }}, time.Now()
		logs.Follow([]string{"/hung/a", "/hung/b"})
		logs.Look()
		logs.Follow(nil)
		expect(t, "the wait", time.Since(began).String(), openWait.String())
		close(answer)
		time.Sleep(2 * lookEvery)
		synctest.Wait()
	})
}
