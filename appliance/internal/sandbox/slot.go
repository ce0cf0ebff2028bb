package sandbox

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/grant"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// slot is what the service has in memory of one sandbox. It exists while the
// sandbox runs or anyone holds it, so a paused sandbox costs nothing.
// Service.mu guards it.
type slot struct {
	id      string
	holders int
	// changed is closed and replaced when the slot or the record changes.
	changed chan struct{}

	guest *guest
	// ready is true while the guest has its identity and is not being paused or ended.
	ready bool
	// life rises each time the sandbox's processes are lost.
	life int
	// lostTo says why it last rose.
	lostTo string
	// leaving holds new calls back while the sandbox is about to change hosts.
	leaving bool
	// commands are those that a caller is following, by ID.
	commands map[string]agent.Command

	progress    string
	abortCreate context.CancelFunc
	abortUpload context.CancelCauseFunc

	// Only the sandbox's owner changes these.
	hasPreparer bool
	abortTask   context.CancelFunc
}

// guest is a sandbox's machine and its link to the broker.
type guest struct {
	machine *machine.Machine
	link    *grant.Link
	// subject has the sandbox's present name, for the logs.
	subject   atomic.Pointer[audit.Subject]
	journal   *agent.Journal
	collector atomic.Pointer[audit.Collector]
	fence     fence

	// Only the sandbox's owner uses these. leftAt is when a move to another host last failed.
	idle    idleness
	leftAt  time.Time
	leftErr error
	// pausedAs is the record of the pause that ended the VMM, if one did.
	pausedAs *store.Sandbox
}

// hold keeps a sandbox's slot in being until drop.
func (s *Service) hold(id string) (held *slot, drop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held, ok := s.slots[id]
	if !ok {
		held = &slot{id: id, changed: make(chan struct{}), commands: map[string]agent.Command{}}
		s.slots[id] = held
	}
	held.holders++
	return held, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if held.holders--; held.holders == 0 && held.guest == nil {
			delete(s.slots, id)
		}
	}
}

// peek returns a slot as it is now.
func (s *Service) peek(held *slot) slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *held
}

// edit changes a slot and wakes those who wait on it.
func (s *Service) edit(held *slot, change func(*slot)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(held)
	close(held.changed)
	held.changed = make(chan struct{})
}

// awaitChange waits until a slot is no longer as it was seen.
func (s *Service) awaitChange(ctx context.Context, seen slot) error {
	select {
	case <-seen.changed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.life.Done():
		return errClosing
	}
}

// answers reports whether the guest can take commands, as far as is known.
func (s slot) answers() bool { return s.ready && !s.guest.machine.Agent.Closed() }
