package broker

import (
	"errors"
	"io"
	"net"
	"time"
)

// socket is a TCP connection whose first bytes can be looked at and still be read.
type socket struct {
	net.Conn
	ahead []byte // received, but not yet read
}

func (s *socket) Read(p []byte) (int, error) {
	if len(s.ahead) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.ahead)
	if s.ahead = s.ahead[n:]; len(s.ahead) == 0 {
		s.ahead = nil
	}
	return n, nil
}

// await waits until there are bytes to look at in s.ahead, or the read deadline passes.
func (s *socket) await() error {
	if len(s.ahead) > 0 {
		return nil
	}
	buf := make([]byte, 4096)
	n, err := io.ReadAtLeast(s.Conn, buf, 1)
	s.ahead = buf[:n]
	return err
}

// awaitFor is await with a time limit of its own.
func (s *socket) awaitFor(limit time.Duration) error {
	s.limitReads(limit)
	defer s.unlimitReads()
	return s.await()
}

// Setting a deadline fails only on a closed connection, which the next read reports.
func (s *socket) limitReads(limit time.Duration) { _ = s.SetReadDeadline(time.Now().Add(limit)) }
func (s *socket) unlimitReads()                  { _ = s.SetReadDeadline(time.Time{}) }

// CloseWrite tells the peer that no more is coming.
func (s *socket) CloseWrite() error {
	if tcp, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

// reset closes the connection so that the peer sees an error, not an orderly end.
func (s *socket) reset() {
	if tcp, ok := s.Conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	hangUp(s.Conn)
}

// hangUp closes something whose failure to close leaves nothing to be done.
func hangUp(c io.Closer) { _ = c.Close() }
