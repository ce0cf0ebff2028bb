package journal

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// What the kernel says of a real overlay is tested on a VM.

func TestChangesAreJoinedAndBounded(t *testing.T) {
	f := &Files{changes: map[name]*change{}}
	named := func(base string) name { return name{handle: "dir", base: base} }
	for _, n := range []notice{
		{mask: unix.FAN_CREATE, name: named("tmp")},
		{mask: unix.FAN_CLOSE_WRITE, name: named("tmp")},
		{mask: unix.FAN_RENAME, previous: named("tmp"), name: named("final")},
		{mask: unix.FAN_CLOSE_WRITE, name: named("final")},
		{mask: unix.FAN_CREATE | unix.FAN_ONDIR, name: named("directory")},
		{mask: unix.FAN_CLOSE_WRITE, name: named("old")},
		{mask: unix.FAN_RENAME, previous: named("old"), name: named("new")},
	} {
		f.note(n)
	}
	var names []string
	for n, c := f.next(); c != nil; n, c = f.next() {
		names = append(names, n.base)
	}
	expect(t, "the names to look at", strings.Join(names, " "), "tmp final old new")

	for i := range maxChanges + 5 {
		f.note(notice{mask: unix.FAN_CLOSE_WRITE, name: named(strconv.Itoa(i))})
	}
	if len(f.changes) != maxChanges || f.lost != 5 {
		t.Errorf("%d changes are kept, and %d counted as lost", len(f.changes), f.lost)
	}
}

func TestANameThatIsUsedAgainIsReported(t *testing.T) {
	f, dir := &Files{changes: map[name]*change{}, buf: make([]byte, 16)}, t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "again"), nil, 0o600))
	for _, base := range []string{"remade", "copied"} {
		check(t, os.Mkdir(filepath.Join(dir, base), 0o700))
	}
	named, hidden := func(base string) name { return name{handle: "dir", base: base} }, name{handle: "work"}
	for _, n := range []notice{
		{mask: unix.FAN_CREATE | unix.FAN_CLOSE_WRITE, name: named("again")}, // stands for both times
		{mask: unix.FAN_RENAME, previous: named("again"), name: hidden},
		{mask: unix.FAN_CREATE | unix.FAN_CLOSE_WRITE, name: named("temporary")},
		{mask: unix.FAN_RENAME, previous: named("temporary"), name: hidden},
		{mask: unix.FAN_DELETE | unix.FAN_CREATE | unix.FAN_ONDIR, name: named("remade")},
		{mask: unix.FAN_RENAME | unix.FAN_ONDIR, previous: hidden, name: named("copied")}, // by the overlay
	} {
		f.note(n)
	}
	var reported []string
	for n, c := f.next(); c != nil; n, c = f.next() {
		if e, ok := f.describe(n, c, func(n name) (string, bool) { return filepath.Join(dir, n.base), n != hidden }); ok {
			reported = append(reported, e.Action+" "+n.base)
		}
	}
	expect(t, "the entries", strings.Join(reported, ", "), "write again, remove remade")
}
