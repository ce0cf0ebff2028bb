package machine

import (
	"context"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/network"
)

const (
	spareBerths = 16
	// restockAfter keeps the making of spares from competing with the starts that use them.
	restockAfter = 5 * time.Second
)

// berth is a user, and a namespace with a tap for that user. It serves one VM.
type berth struct {
	uid int
	net *network.Namespace
}

func (h *Host) newBerth() (b berth, err error) {
	b.uid = h.takeUID(0)
	if b.net, err = network.New(b.uid); err != nil {
		h.returnUID(b.uid)
	}
	return b, err
}

func (h *Host) takeBerth() (berth, error) {
	defer func() {
		select {
		case h.taken <- struct{}{}:
		default:
		}
	}()
	select {
	case b := <-h.spares:
		return b, nil
	default:
		return h.newBerth()
	}
}

// KeepSpares makes namespaces ahead of the starts that need them, until stop.
// Call it before any start.
func (h *Host) KeepSpares() (stop func()) {
	h.spares, h.taken = make(chan berth, spareBerths), make(chan struct{}, 1)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for h.restock(ctx) {
			h.awaitLull(ctx)
		}
	}()
	return func() {
		cancel()
		<-done
		for {
			select {
			case b := <-h.spares:
				_ = b.net.Close()
			default:
				return
			}
		}
	}
}

// restock reports whether ctx is still alive.
func (h *Host) restock(ctx context.Context) bool {
	for ctx.Err() == nil && len(h.spares) < cap(h.spares) {
		b, err := h.newBerth()
		if err != nil {
			break // a start that finds no spare meets the same error, and reports it
		}
		h.spares <- b
	}
	return ctx.Err() == nil
}

// awaitLull returns once half of the spares are gone, or some are and starts have stopped.
func (h *Host) awaitLull(ctx context.Context) {
	for lull := (<-chan time.Time)(nil); ; lull = time.After(restockAfter) {
		select {
		case <-h.taken:
			if len(h.spares) > spareBerths/2 {
				continue
			}
		case <-lull:
		case <-ctx.Done():
		}
		return
	}
}
