package journal

import (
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
	expect(t, "the names to look at", strings.Join(names, " "), "final old new")

	for i := range maxChanges + 5 {
		f.note(notice{mask: unix.FAN_CLOSE_WRITE, name: named(strconv.Itoa(i))})
	}
	if len(f.changes) != maxChanges || f.lost != 5 {
		t.Errorf("%d changes are kept, and %d counted as lost", len(f.changes), f.lost)
	}
}
