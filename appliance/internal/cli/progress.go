package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// stages returns a function that reports each stage of a create or a build
// with the time spent so far.
func (a *app) stages() func(string) {
	start := time.Now()
	return func(stage string) { a.notef("%6s  %s", time.Since(start).Round(time.Second), stage) }
}

// meter counts the bytes of a transfer.
type meter struct {
	done  atomic.Int64
	total atomic.Int64 // zero when unknown
}

func (m *meter) Write(p []byte) (int, error) {
	m.done.Add(int64(len(p)))
	return len(p), nil
}

// count returns a reader that adds what is read from r to the meter.
func (m *meter) count(r io.Reader) io.Reader { return io.TeeReader(r, m) }

func (m *meter) String() string {
	done, total := m.done.Load(), m.total.Load()
	if total <= 0 || done > total {
		return formatBytes(done)
	}
	return fmt.Sprintf("%s of %s (%d%%)", formatBytes(done), formatBytes(total), done*100/total)
}

// show reports a meter on stderr until stop is called: on a line that is
// redrawn each second on a terminal, and on a new line now and then elsewhere.
// A transfer that ends before the first report shows nothing. Nothing else may
// write to stderr meanwhile.
func (a *app) show(label string, m *meter) (stop func()) {
	interval, redraw := 5*time.Second, isTerminal(a.stderr)
	if redraw {
		interval = time.Second
	}
	width := 0
	draw := func() {
		line := label + " " + m.String()
		if redraw {
			fmt.Fprint(a.stderr, "\r", line, strings.Repeat(" ", max(width-len(line), 0)))
		} else {
			fmt.Fprintln(a.stderr, line)
		}
		width = len(line)
	}

	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				draw()
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
		if width > 0 {
			draw()
			if redraw {
				fmt.Fprintln(a.stderr)
			}
		}
	}
}
