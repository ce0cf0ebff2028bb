package audit

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/protocol"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// rig is a trail on a disk that can be made to look full.
type rig struct {
	*Trail
	t    *testing.T
	full atomic.Bool
}

func newRig(t *testing.T, limits Limits) *rig {
	dir := t.TempDir()
	db, err := store.Open(t.Context(), filepath.Join(dir, "db"))
	check(t, err)
	r := &rig{t: t, Trail: Open(Config{Limits: limits, Store: db, Dir: dir, Log: slog.New(slog.DiscardHandler)})}
	r.freeBytes = func() (int64, error) {
		if r.full.Load() {
			return spareDiskBytes - 1, nil
		}
		return math.MaxInt64, nil
	}
	t.Cleanup(func() { r.Close(); check(t, db.Close()) })
	return r
}

func sandboxNamed(name string) Subject { return Subject{store.DefaultTeam, uuid.NewString(), name} }

func (r *rig) query(filter api.AuditFilter) Query {
	r.t.Helper()
	q, err := r.Select(r.t.Context(), store.DefaultTeam, filter)
	check(r.t, err)
	return q
}

func (r *rig) all(filter api.AuditFilter) (all []api.AuditEvent) {
	r.t.Helper()
	check(r.t, r.Export(r.t.Context(), r.query(filter), 0, func(events []api.AuditEvent) error { all = append(all, events...); return nil }))
	return all
}

func (r *rig) say(about Subject, kind, source, text string) {
	r.Record(WithCaller(r.t.Context(), Caller{Actor: "ann"}), about, api.AuditEvent{Kind: kind, Source: source, Text: text})
}

func (r *rig) settle(now time.Time) {
	check(r.t, r.Flush())
	for unfinished := true; unfinished; {
		unfinished = r.prune(now)
	}
}

func textOf(events []api.AuditEvent) (text string) {
	for _, e := range events {
		text += e.Text
	}
	return text
}

func TestFiltersAndPages(t *testing.T) {
	r, first, second := newRig(t, DefaultLimits), sandboxNamed("box"), sandboxNamed("box")
	r.say(first, api.AuditCall, "", "a")
	r.say(Subject{store.BuiltinTeam, first.SandboxID, "theirs"}, api.AuditCall, "", "another team's")
	check(t, r.Flush())
	r.Record(t.Context(), first, api.AuditEvent{Kind: api.AuditLifecycle, Text: "b"})
	check(t, r.Flush())
	r.say(second, api.AuditFile, "", "c")
	middle := r.all(api.AuditFilter{})[1].Time
	for want, filter := range map[string]api.AuditFilter{
		"abc": {}, "ab": {Sandbox: strings.ToUpper(first.SandboxID)}, "c": {Sandbox: "box"}, "ac": {Actor: "ann"},
		"b": {Kinds: []string{api.AuditLifecycle, api.AuditLog}}, "bc": {Since: middle}, "a": {Until: middle}, "": {Actor: "' OR 1 --"},
	} {
		equal(t, fmt.Sprintf("%+v", filter), textOf(r.all(filter)), want)
	}
	for field, filter := range map[string]api.AuditFilter{"kind": {Kinds: []string{"calls"}}, "sandbox": {Sandbox: "theirs"}, "actor": {Actor: "\x00"}} {
		if _, err := r.Select(t.Context(), store.DefaultTeam, filter); err == nil || !strings.HasPrefix(err.Error(), field+": ") {
			t.Errorf("%+v: got %v", filter, err)
		}
	}

	page, err := r.Page(t.Context(), r.query(api.AuditFilter{}), store.Page{Limit: 2})
	check(t, err)
	equal(t, "the first page", textOf(page.Items), "cb")
	page, err = r.Page(t.Context(), r.query(api.AuditFilter{}), store.Page{Limit: 2, After: page.NextCursor})
	check(t, err)
	equal(t, "the last page", textOf(page.Items)+page.NextCursor, "a")
}

func TestAFollowerGetsEachEntryOnceAndInOrder(t *testing.T) {
	const writers, each = 4, 300
	r := newRig(t, DefaultLimits)
	var writing sync.WaitGroup
	defer writing.Wait()
	for range writers {
		writing.Go(func() {
			for range each {
				r.say(Subject{TeamID: store.DefaultTeam}, api.AuditCall, "", strings.Repeat("x", 4000))
			}
		})
	}
	ctx, cancel := r.WhileFollowing(t.Context())
	defer cancel()
	var last int64
	err := r.Follow(ctx, r.query(api.AuditFilter{}), 0, func(events []api.AuditEvent) error {
		for _, e := range events {
			last++
			equal(t, "an ID", e.ID, last)
		}
		if last == writers*each {
			r.StopFollowing()
		}
		return nil
	})
	equal(t, "why it ended", err, context.Canceled)
	check(t, r.Follow(t.Context(), r.query(api.AuditFilter{Until: time.Now()}), last, nil))
}

func TestAFloodPushesOutOnlyItsOwnKind(t *testing.T) {
	r, quiet, noisy := newRig(t, Limits{KeepDays: 1, MaxMiB: 2}), sandboxNamed("quiet"), sandboxNamed("noisy")
	network := func(verdict, path string) {
		r.Record(t.Context(), noisy, api.AuditEvent{Kind: api.AuditNetwork, Text: "n", Network: &api.NetworkEvent{Decision: api.Decision{Verdict: verdict}, Path: path}})
	}
	r.say(quiet, api.AuditLog, api.SourceGuest, "a")
	r.say(noisy, api.AuditFile, api.SourceHost, "b")
	r.say(noisy, api.AuditFile, api.SourceGuest, "c")
	network(api.VerdictAllowed, "/")
	for i := range 600 {
		r.say(noisy, api.AuditLog, api.SourceGuest, fmt.Sprintf("%8000d", i))
		network(api.VerdictDenied, strings.Repeat("x", 1000))
	}
	r.settle(store.Now())

	events := r.all(api.AuditFilter{})
	equal(t, "the oldest entries", textOf(events[:4]), "abcn")
	equal(t, "the newest of the flood", strings.TrimSpace(events[len(events)-2].Text), "599")
	if kept := len(textOf(events)); kept < 600<<10 || kept > 820<<10 {
		t.Errorf("%d bytes of text are kept", kept)
	}

	r.settle(store.Now().Add(25 * time.Hour))
	equal(t, "entries after their time", len(r.all(api.AuditFilter{})), 0)
	if _, err := r.Select(t.Context(), store.DefaultTeam, api.AuditFilter{Sandbox: "noisy"}); err == nil {
		t.Error("a name outlived its entries")
	}
}

func TestTheDatabaseStaysNearTheLimit(t *testing.T) {
	r := newRig(t, Limits{KeepDays: 1, MaxMiB: 2})
	size := func() int64 {
		info, err := os.Stat(filepath.Join(r.Dir, "db"))
		check(t, err)
		return info.Size()
	}
	var about Subject
	for i := range 8000 {
		if i%4 == 0 {
			about = sandboxNamed("brief")
		}
		if r.say(about, api.AuditCall, "", fmt.Sprint(i)); i%200 == 0 {
			r.settle(store.Now())
		}
	}
	r.settle(store.Now())
	events := r.all(api.AuditFilter{})
	equal(t, "the oldest entry of many small shares", events[0].Text, fmt.Sprint(8000-len(events)))
	const emptyTables = 512 << 10
	if pool := int64(2<<20) * poolPercent[poolHost] / 100; size() == 0 || size() > pool*3/2+emptyTables {
		t.Errorf("the database has %d bytes for a pool of %d", size(), pool)
	}
}

func TestAFullDiskStallsNothing(t *testing.T) {
	r, about := newRig(t, DefaultLimits), sandboxNamed("box")
	r.say(about, api.AuditCall, "", "before")
	check(t, r.Flush())
	r.full.Store(true)
	for range 200 {
		r.say(about, api.AuditLog, api.SourceGuest, strings.Repeat("x", maxTextBytes))
	}
	r.say(about, api.AuditLifecycle, "", "deleted")
	equal(t, "the trail meanwhile", textOf(r.all(api.AuditFilter{})), "before")

	r.full.Store(false)
	events := r.all(api.AuditFilter{})
	last := events[len(events)-2:]
	equal(t, "the last entries", textOf(last), fmt.Sprintf("deleted%d entries were dropped while the trail could not be written", 203-len(events)))
	equal(t, "the marker", last[1].Kind+" "+last[1].Action, "log drop")
}

func TestWritesThatKeepFailingTakeNoMoreMemory(t *testing.T) {
	r, about := newRig(t, DefaultLimits), sandboxNamed("box")
	r.stop() // only the test writes
	r.writing.Wait()
	r.full.Store(true)
	r.say(about, api.AuditCall, "", "")
	equal(t, "the first write", r.Flush(), errNoRoom)
	free := r.freeBytes
	r.freeBytes = func() (int64, error) {
		for range 16 { // while the write is under way
			r.say(about, api.AuditLog, api.SourceGuest, strings.Repeat("x", maxTextBytes))
		}
		return free()
	}
	for range 20 {
		equal(t, "a write", r.Flush(), errNoRoom)
	}
	if r.freeBytes = free; r.queue.bytes > queueBytes+2*maxTextBytes {
		t.Errorf("%d bytes wait", r.queue.bytes)
	}
}

func TestStrangersAreRecordedAtALimitedRate(t *testing.T) {
	r := newRig(t, DefaultLimits)
	for range 3 * strangersBurst {
		r.Record(t.Context(), Subject{TeamID: store.DefaultTeam}, api.AuditEvent{Kind: api.AuditCall})
	}
	events := r.all(api.AuditFilter{})
	if len(events) <= strangersBurst || len(events) > 2*strangersBurst || !strings.Contains(textOf(events), "too fast") {
		t.Errorf("%d entries, with the text %q", len(events), textOf(events))
	}
}

func TestEntriesAreBoundedAndHoldNoKey(t *testing.T) {
	r, key := newRig(t, DefaultLimits), "ingle_key_"+strings.Repeat("K", 52)
	r.Record(t.Context(), sandboxNamed("box"), api.AuditEvent{Kind: api.AuditCommand, Path: "/" + key, Args: []string{"KEY=" + key, strings.Repeat("€", 1<<20), "more"}})
	r.Record(t.Context(), sandboxNamed("box"), api.AuditEvent{Kind: api.AuditNetwork, Network: &api.NetworkEvent{Path: "/" + key}})
	equal(t, "a request's path", r.all(api.AuditFilter{})[1].Network.Path, "/ingle_key_...")
	e := r.all(api.AuditFilter{})[0]
	equal(t, "what had a key", e.Path+" "+e.Args[0], "/ingle_key_... KEY=ingle_key_...")
	if len(e.Args) != 2 || len(e.Args[1]) > maxTextBytes || strings.Trim(e.Args[1], "€") != "" || !e.Truncated {
		t.Errorf("%d arguments, the second of %d bytes; truncated: %t", len(e.Args), len(e.Args[1]), e.Truncated)
	}
}

func TestOutputAndTheConsoleAreLimited(t *testing.T) {
	r, about := newRig(t, Limits{KeepDays: 1, MaxMiB: 100, OutputKiB: 64}), sandboxNamed("box")
	var passed strings.Builder
	stdout, text := r.Output(t.Context(), about, "c").Tee(api.EventStdout, &passed), strings.Repeat("€", 1<<15)
	for _, piece := range []string{text[:1], text[1:5], text[5:]} {
		_, err := io.WriteString(stdout, piece)
		check(t, err)
		check(t, r.Flush())
	}
	equal(t, "what was passed on", passed.String(), text)
	kept, marked := strings.CutSuffix(textOf(r.all(api.AuditFilter{})), protocol.OutputBeyondLimit)
	if !marked || !strings.HasPrefix(text, kept) || len(kept) < 63<<10 || len(kept) > 64<<10 {
		t.Errorf("%d bytes were kept; marked: %t", len(kept), marked)
	}

	console := r.Console(func() Subject { return about })
	for range 1000 {
		_, err := console.Write(make([]byte, 4096))
		check(t, err)
	}
	events := r.all(api.AuditFilter{Kinds: []string{api.AuditConsole}})
	if text := textOf(events); len(text) > 2*consoleBurst || len(events) > 64 || !strings.Contains(text, "too fast") {
		t.Errorf("a flood of the console left %d bytes in %d entries", len(text), len(events))
	}
}
