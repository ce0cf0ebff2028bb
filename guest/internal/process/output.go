package process

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/guest/internal/journal"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// window is how much unread output makes a command wait for its reader.
const window = protocol.MaxBatchBytes / 2

// output is where a command's frames wait to be read: an outputLog or a backlog.
type output interface {
	write(kind byte, payload []byte)
	read(ctx context.Context, offset int64) ([]byte, error)
	abandon()
}

// outputLog keeps frames until a read of a later offset shows that they
// arrived, so a lost connection loses none.
type outputLog struct {
	mu        sync.Mutex
	changed   *sync.Cond
	frames    []byte
	start     int64 // the offset of frames[0]
	lastRead  time.Time
	abandoned bool
}

func newOutputLog() *outputLog {
	l := &outputLog{lastRead: time.Now()}
	l.changed = sync.NewCond(&l.mu)
	return l
}

func (l *outputLog) write(kind byte, payload []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.frames) >= window && !l.abandoned {
		l.changed.Wait()
	}
	if !l.abandoned {
		l.frames = protocol.AppendFrame(l.frames, kind, payload)
		l.changed.Broadcast()
	}
}

func (l *outputLog) read(ctx context.Context, offset int64) ([]byte, error) {
	defer context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.changed.Broadcast()
	})()
	l.mu.Lock()
	defer l.mu.Unlock()
	if end := l.start + int64(len(l.frames)); offset < l.start || offset > end {
		return nil, protocol.Invalid("offset", fmt.Sprintf("%d is outside the kept output, %d to %d", offset, l.start, end))
	}
	l.frames = l.frames[:copy(l.frames, l.frames[offset-l.start:])]
	l.start, l.lastRead = offset, time.Now()
	l.changed.Broadcast()

	// A later read may take over while this one waits on a dead connection.
	for len(l.frames) == 0 && l.start == offset && !l.abandoned && ctx.Err() == nil {
		l.changed.Wait()
	}
	if l.start != offset {
		return nil, nil
	}
	return bytes.Clone(l.frames), nil
}

func (l *outputLog) unreadFor() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.lastRead)
}

// abandon drops all output, past and future.
func (l *outputLog) abandon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.abandoned, l.frames = true, nil
	l.changed.Broadcast()
}

// reported is an output that the journal gets too.
type reported struct {
	output
	report *journal.Command
}

func (r reported) write(kind byte, payload []byte) {
	r.report.Output(kind == protocol.FrameStderr, payload)
	r.output.write(kind, payload)
}

// frameWriter logs what is written to it as frames of one kind.
type frameWriter struct {
	log  output
	kind byte
}

func (w frameWriter) Write(p []byte) (int, error) {
	w.log.write(w.kind, p)
	return len(p), nil
}
