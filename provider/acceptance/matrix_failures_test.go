package acceptance_test

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func (m *matrix) lostResponses() {
	s := sabotage(m.t, m.a)
	m.through(s.endpoint)
	losing := func(action string, command func(...string) outcome) {
		m.t.Helper()
		s.cut(writes)
		command().did(m.each(action))
		if lost := int(s.lost.Load()); lost < len(m.each(action)) {
			m.t.Fatalf("the %s lost %d answers, for %d resources", action, lost, len(m.each(action)))
		}
	}
	losing("create", m.small().apply)
	m.holds("after a lost answer to the create")
	losing("update", m.updated().apply)
	m.holds("after a lost answer to the update")
	m.settled()

	want := m.deleteOutside()
	m.apply().did(want)
	m.holds("after an outside delete")
	losing("delete", m.destroy)
}

// interrupt signals an apply, and the provider with it as a terminal or a CI
// runner does, once every subject is waiting for an answer.
func (m *matrix) interrupt(s *saboteur, action string, signal syscall.Signal, picks func(*http.Request) bool) {
	m.t.Helper()
	s.stall(picks)
	defer s.spare()
	group, wait := m.start("apply", append(unattended, "-parallelism="+strconv.Itoa(len(m.rows)))...)
	ended := make(chan outcome, 1)
	go func() { ended <- wait() }()
	harness.Eventually(m.t, "every resource is in the middle of the apply", func() bool {
		return int(s.lost.Load()) == len(m.each(action)) || len(ended) > 0
	})
	if len(ended) > 0 {
		m.t.Fatalf("the apply ended by itself:\n%s", (<-ended).text)
	}
	if err := syscall.Kill(-group, signal); err != nil {
		m.t.Fatal(err)
	}
	select {
	case o := <-ended:
		if o.err == nil {
			m.t.Fatalf("the apply succeeded:\n%s", o.text)
		}
	case <-time.After(harness.Patience):
		m.t.Fatalf("the apply outlasts %v", signal)
	}
}

// lastOfCreate picks the request at which a create has done the most: the wait,
// if it has one.
func (m *matrix) lastOfCreate(r *http.Request) bool {
	waits := !strings.Contains(r.URL.Path, "/previews/") &&
		slices.ContainsFunc(m.rows, func(s subject) bool { return s.waits && strings.HasPrefix(r.URL.Path, s.route) })
	return waits && r.URL.Query().Has("wait") || !waits && writes(r)
}

func (m *matrix) interrupted(signal syscall.Signal) {
	s := sabotage(m.t, m.a)
	m.through(s.endpoint)
	m.small().interrupt(s, "create", signal, m.lastOfCreate)

	// A create that could return has recorded its ID, and is done again. Any
	// other object that was made must be found and kept.
	want := m.each("create")
	for _, row := range m.rows {
		if row.waits && signal == syscall.SIGINT {
			want[row.address] = "replace"
		} else if made := row.objects(m.t, m.a); len(made) == 1 {
			m.ids[row.address] = made[0]["id"].(string)
		} else {
			m.t.Fatalf("the interrupted create made %d objects for %s", len(made), row.address)
		}
	}
	m.followImportHints(m.try("apply", unattended...).did(want))
	m.holds("after an interrupted create")
	m.settled()

	m.updated().interrupt(s, "update", signal, writes)
	m.apply()
	m.holds("after an interrupted update")
	m.settled()
	m.destroy().did(m.each("delete"))
}

var importHint = regexp.MustCompile(`terraform import (\w+)\.NAME (\S+)`)

// followImportHints does what the errors of an apply say, and applies again.
func (m *matrix) followImportHints(failed outcome) {
	m.t.Helper()
	var blocks string
	for _, d := range failed.errors {
		hint := importHint.FindStringSubmatch(d.Detail)
		if hint == nil || !strings.HasPrefix(d.Address, hint[1]+".") {
			m.t.Fatalf("an error of %s does not say how to import it:\n%s", d.Address, failed.text)
		}
		blocks += importBlock(d.Address, hint[2])
	}
	m.declare("%s", blocks).apply()
	m.declare("")
}
