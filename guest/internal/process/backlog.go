package process

import (
	"context"
	"fmt"
	"sync"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// backlogBytes and poolBytes bound the output kept for one detached command and for all.
	backlogBytes = 4 << 20
	poolBytes    = 32 << 20
	// pieceBytes is the size up to which writes of one kind are joined.
	pieceBytes = 32 << 10
	// pieceCost is charged for each piece, so that tiny ones are bounded too.
	pieceCost = 64
)

// pool is the memory that the backlogs share.
type pool struct {
	mu       sync.Mutex // also guards each backlog
	backlogs map[*backlog]bool
	cost     int
}

// backlog keeps the newest output of a detached command for any number of
// readers. Its writer never waits. Offsets count the bytes of both outputs.
type backlog struct {
	pool    *pool
	changed *sync.Cond
	pieces  []protocol.Frame
	// start and end are the offsets of what is kept.
	start, end int64
	cost       int
	exit       []byte
}

func newPool() *pool { return &pool{backlogs: map[*backlog]bool{}} }

func (p *pool) newBacklog() *backlog {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := &backlog{pool: p, changed: sync.NewCond(&p.mu)}
	p.backlogs[b] = true
	return b
}

// makeRoom takes from the largest backlogs, so that a noisy command does not
// cost a quiet one its output.
func (p *pool) makeRoom() {
	for p.cost > poolBytes {
		var largest *backlog
		for b := range p.backlogs {
			if largest == nil || b.cost > largest.cost {
				largest = b
			}
		}
		largest.shrink(max(largest.cost-pieceBytes/4, 0))
	}
}

func (b *backlog) charge(cost int) {
	b.cost += cost
	b.pool.cost += cost
}

// shrink drops the oldest pieces until the rest cost at most limit.
func (b *backlog) shrink(limit int) {
	for b.cost > limit {
		size := len(b.pieces[0].Payload)
		b.pieces[0] = protocol.Frame{}
		b.pieces = b.pieces[1:]
		b.start += int64(size)
		b.charge(-size - pieceCost)
	}
	if len(b.pieces) < cap(b.pieces)/4 {
		b.pieces = append([]protocol.Frame(nil), b.pieces...)
	}
}

func (b *backlog) abandoned() bool { return !b.pool.backlogs[b] }

func (b *backlog) write(kind byte, payload []byte) {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	if b.abandoned() {
		return
	}
	defer b.changed.Broadcast()
	if kind == protocol.FrameExit {
		b.exit = payload
		return
	}
	last := len(b.pieces) - 1
	if last < 0 || b.pieces[last].Kind != kind || len(b.pieces[last].Payload)+len(payload) > pieceBytes {
		b.pieces, last = append(b.pieces, protocol.Frame{Kind: kind}), last+1
		b.charge(pieceCost)
	}
	b.pieces[last].Payload = append(b.pieces[last].Payload, payload...)
	b.end += int64(len(payload))
	b.charge(len(payload))
	b.shrink(backlogBytes)
	b.pool.makeRoom()
}

// read returns frames from offset on, waiting for some until ctx ends. A gap
// comes first if the output at offset has been dropped.
func (b *backlog) read(ctx context.Context, offset int64) ([]byte, error) {
	defer context.AfterFunc(ctx, func() {
		b.pool.mu.Lock()
		defer b.pool.mu.Unlock()
		b.changed.Broadcast()
	})()
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	if offset < 0 || offset > b.end {
		return nil, protocol.Invalid("offset", fmt.Sprintf("%d is outside the output, which has %d bytes", offset, b.end))
	}
	for offset == b.end && b.exit == nil && !b.abandoned() && ctx.Err() == nil {
		b.changed.Wait()
	}
	if b.abandoned() {
		return nil, &protocol.Error{Code: protocol.CodeNoCommand, Message: "the command was deleted"}
	}

	var batch []byte
	if offset < b.start {
		batch, offset = protocol.AppendGap(batch, b.start), b.start
	}
	skip := int(offset - b.start)
	for _, piece := range b.pieces {
		if len(batch) >= window {
			return batch, nil
		}
		if skip < len(piece.Payload) {
			batch = protocol.AppendFrame(batch, piece.Kind, piece.Payload[skip:])
		}
		skip = max(skip-len(piece.Payload), 0)
	}
	if b.exit != nil {
		batch = protocol.AppendFrame(batch, protocol.FrameExit, b.exit)
	}
	return batch, nil
}

// written returns the offset of the output's end.
func (b *backlog) written() int64 {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	return b.end
}

// abandon drops all output, past and future.
func (b *backlog) abandon() {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	b.shrink(0)
	delete(b.pool.backlogs, b)
	b.changed.Broadcast()
}
