package chaos

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	absent   = ""
	anything = "*"
)

// A world gives the values that each file, and the marker, may have. What it
// does not name must be absent.
type world map[string][]string

func (w world) values(name string) []string {
	if values, ok := w[name]; ok {
		return values
	}
	return []string{absent}
}

func (w world) compare(seen map[string]string) (err error) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(w)), maps.Keys(seen))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if values := w.values(name); !slices.Contains(values, seen[name]) && !slices.Contains(values, anything) {
			err = errors.Join(err, fmt.Errorf("%s is %q, want one of %q", name, seen[name], values))
		}
	}
	return err
}

// contents are the worlds that a sandbox or a snapshot may be in. A rollback
// whose answer was lost leaves two, and a mixture of them is neither.
type contents []world

func (c contents) clone() contents {
	clone := make(contents, len(c))
	for i, w := range c {
		clone[i] = maps.Clone(w)
	}
	return clone
}

// set records an acknowledged change.
func (c contents) set(name, value string) {
	for _, w := range c {
		w[name] = []string{value}
	}
}

// allow records a change that may or may not have happened.
func (c contents) allow(name, value string) {
	for _, w := range c {
		w[name] = slices.Concat(w.values(name), []string{value})
	}
}

// narrow returns the worlds that explain what was seen. A doubtful file stays
// so, because to be seen is not to be durable.
func (c contents) narrow(seen map[string]string) (contents, error) {
	var left contents
	var failures error
	for i, w := range c {
		if err := w.compare(seen); err != nil {
			failures = errors.Join(failures, fmt.Errorf("outcome %d of %d: %w", i+1, len(c), err))
		} else {
			left = append(left, w)
		}
	}
	if len(left) == 0 {
		return nil, failures
	}
	left.set(Marker, seen[Marker])
	return left, nil
}

// sandbox is what is known of a sandbox.
type sandbox struct {
	Guest
	id       string
	contents contents
	// states are those that it may settle in.
	states []api.SandboxState
	// doubtful is true if the answer to its create or delete was lost.
	doubtful bool
	// origin is the snapshot that it was forked from.
	origin *snapshot
	// history is printed along with a failure.
	history []string
}

func (s *sandbox) is(states ...api.SandboxState) { s.states = states }

func (s *sandbox) mayBe(states ...api.SandboxState) { s.states = slices.Concat(s.states, states) }

// snapshot is what is known of a snapshot.
type snapshot struct {
	name     string
	of       *sandbox
	contents contents
	// doubtful is true if the answer to its create or delete was lost, or is still to come.
	doubtful bool
	// restored is true once a fork or a rollback has put its content to the test.
	restored bool
}

func TestTheModelNoticesLosses(t *testing.T) {
	before := contents{{"a": {"1"}, Marker: {"m"}}}
	after := before.clone()
	after.set("a", "2")
	after.set("b", "3")
	after.allow("c", anything)
	either := slices.Concat(before, after)
	for name, test := range map[string]struct {
		seen   map[string]string
		worlds int
	}{
		"rolled back":      {map[string]string{"a": "1", Marker: "m"}, 1},
		"not rolled back":  {map[string]string{"a": "2", "b": "3", "c": "torn", Marker: "m"}, 1},
		"half rolled back": {map[string]string{"a": "1", "b": "3", Marker: "m"}, 0},
		"a lost file":      {map[string]string{"a": "2", Marker: "m"}, 0},
		"a lost process":   {map[string]string{"a": "1"}, 0},
	} {
		if left, err := either.clone().narrow(test.seen); len(left) != test.worlds || (err == nil) != (test.worlds > 0) {
			t.Errorf("%s: %d worlds are left, want %d: %v", name, len(left), test.worlds, err)
		}
	}
}
