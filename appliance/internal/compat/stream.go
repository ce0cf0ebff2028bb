package compat

import (
	"net/http"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const keepaliveEvery = 15 * time.Second

// textWriter passes bytes on as text, holding back a character whose end has
// yet to come. Each byte that is not UTF-8 becomes U+FFFD.
type textWriter struct {
	emit func(text string) error
	held []byte
}

func (t *textWriter) Write(p []byte) (int, error) {
	data := append(t.held, p...)
	whole := protocol.WholeRunes(string(data))
	err := t.send(data[:whole])
	t.held = append(data[:0], data[whole:]...)
	return len(p), err
}

// Close passes on what was held back.
func (t *textWriter) Close() error { return t.send(t.held) }

func (t *textWriter) send(data []byte) error {
	switch {
	case len(data) == 0:
		return nil
	case utf8.Valid(data):
		return t.emit(string(data))
	}
	return t.emit(string([]rune(string(data))))
}

// eventStream is a response of server-sent events.
type eventStream struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

// openEvents begins the response, and keeps it alive until stop is called.
func (c *call) openEvents() (events *eventStream, stop func()) {
	c.w.Header().Set("Content-Type", "text/event-stream")
	events = &eventStream{w: c.w}
	keepalive := func() { _ = events.write([]byte(": keepalive\n\n")) } // the next event meets the same error
	keepalive()
	return events, every(keepaliveEvery, keepalive)
}

// send sends an event, with the time added.
func (s *eventStream) send(event object) error {
	event["timestamp"] = stamp(time.Now())
	return s.write(append(append([]byte("data: "), marshal(event)...), "\n\n"...))
}

func (s *eventStream) write(data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.w.Write(data); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

// every calls do at intervals. It is not running once stop has returned.
func every(interval time.Duration, do func()) (stop func()) {
	stopped := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				do()
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		ticking.Wait()
	}
}
