package server

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/ingle-sh/ingle/appliance/api"
)

const keepaliveEvery = 15 * time.Second

// eventStream writes JSON Lines.
type eventStream struct {
	mu       sync.Mutex
	response *echo.Response
}

func openLines(c call) *eventStream {
	c.Response().Header().Set(echo.HeaderContentType, "application/x-ndjson")
	c.Response().Header().Set("X-Accel-Buffering", "no")
	return &eventStream{response: c.Response()}
}

func line(event api.StreamEvent) []byte {
	encoded, _ := json.Marshal(event) // strings, bytes and numbers always encode
	return append(encoded, '\n')
}

func (s *eventStream) send(event api.StreamEvent) error { return s.write(line(event)) }

// write sends whole lines.
func (s *eventStream) write(lines []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.response.Write(lines); err != nil {
		return err
	}
	return http.NewResponseController(s.response.Writer).Flush()
}

// keepAlive keeps proxies from closing a quiet stream, by sending filler until stop returns.
func (s *eventStream) keepAlive(filler []byte) (stop func()) {
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(keepaliveEvery); ; {
			select {
			case <-quit:
				return
			case <-tick:
				_ = s.write(filler) // a failure ends the request's context
			}
		}
	})
	return func() { close(quit); running.Wait() }
}
