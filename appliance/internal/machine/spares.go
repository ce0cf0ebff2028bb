package machine

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/bell"
	"github.com/ingle-sh/ingle/appliance/internal/network"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

const (
	maxSpares = 16
	// RestockAfter keeps the making of spares from competing with the starts that use them.
	RestockAfter = time.Second
)

// berth is a user, and a namespace with a tap for that user. It serves one VM.
type berth struct {
	uid int
	net *network.Namespace
	// spare, if set, is a VMM that waits there for a guest.
	spare string
}

// spares are berths that were made ahead. The channels are nil without KeepSpares.
type spares struct {
	ready   chan berth
	started bell.Bell
	// missed counts the starts that found none. The stock is that large.
	missed atomic.Int64
	// starting counts the guests that are being loaded, or have yet to answer.
	starting atomic.Int64
}

func (s *spares) wanted() int { return int(min(s.missed.Load(), maxSpares)) }

// standBack puts off the lull until done.
func (s *spares) standBack() (done func()) {
	s.starting.Add(1)
	return func() {
		s.starting.Add(-1)
		s.started.Ring()
	}
}

// Spares returns how many starts would now find their berth ready.
func (h *Host) Spares() int { return len(h.spares.ready) }

func (h *Host) newBerth() (b berth, err error) {
	b.uid = h.takeUID(0)
	if b.net, err = network.New(b.uid); err != nil {
		h.returnUID(b.uid)
	}
	return b, err
}

func (h *Host) takeBerth() (berth, error) {
	defer h.spares.started.Ring()
	select {
	case b := <-h.spares.ready:
		return b, nil
	default:
		h.spares.missed.Add(1)
		return h.newBerth()
	}
}

// vacate gives up a berth in which no guest has run.
func (h *Host) vacate(b berth) error {
	err := b.net.Close()
	if b.spare != "" {
		err = errors.Join(err, h.Driver.Remove(b.spare))
	}
	h.returnUID(b.uid)
	return err
}

// KeepSpares makes berths ahead of the starts that need them, from the first
// start until stop. Call it before any start.
func (h *Host) KeepSpares(log *slog.Logger) (stop func()) {
	h.spares.ready, h.spares.started = make(chan berth, maxSpares), bell.New()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for h.spares.awaitLull(ctx) {
			if err := h.restock(ctx); err != nil && ctx.Err() == nil {
				log.Warn("could not prepare for the next VM", "cause", err)
			}
		}
	}()
	return func() {
		cancel()
		<-done
		for {
			select {
			case b := <-h.spares.ready:
				if err := h.vacate(b); err != nil {
					log.Error("remove a spare VMM", "error", err)
				}
			default:
				return
			}
		}
	}
}

// restock gives way to a start.
func (h *Host) restock(ctx context.Context) error {
	for ctx.Err() == nil && len(h.spares.ready) < h.spares.wanted() && len(h.spares.started) == 0 {
		b, err := h.newBerth()
		if err != nil {
			return err
		}
		if driver, ok := h.Driver.(vmm.Preparer); ok {
			ctx, cancel := context.WithTimeout(ctx, vmmTimeout)
			b.spare, err = driver.Prepare(ctx, b.uid, b.net)
			cancel()
		}
		if err != nil {
			return errors.Join(err, h.vacate(b))
		}
		h.spares.ready <- b
	}
	return nil
}

// awaitLull returns true once starts have stopped, or have used half of a full stock.
func (s *spares) awaitLull(ctx context.Context) bool {
	for lull := (<-chan time.Time)(nil); ; lull = time.After(RestockAfter) {
		select {
		case <-s.started:
			if s.wanted() == maxSpares && len(s.ready) <= maxSpares/2 {
				return true
			}
		case <-lull:
			if s.starting.Load() == 0 {
				return true
			}
		case <-ctx.Done():
			return false
		}
	}
}
