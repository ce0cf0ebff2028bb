// Package relay joins two connections. The agent, the appliance and the command
// line each carry one leg of a tunnel.
package relay

import (
	"errors"
	"io"
)

// Conn is a connection whose directions end one at a time.
type Conn interface {
	io.ReadWriter
	CloseWrite() error
}

// Join copies each connection to the other until both have ended, or reading one
// fails, and returns that failure. The caller must then close both.
func Join(a, b Conn) error {
	ended := make(chan error, 2)
	go func() { ended <- forward(a, b) }()
	go func() { ended <- forward(b, a) }()
	if err := <-ended; err != nil {
		return err
	}
	return <-ended
}

// forward does not report a failed write: what its peer sent before it left is
// still to be read, and that read ends by itself. The rest of from is dropped until
// it is closed, since a server that cannot write may stop reading too.
func forward(to, from Conn) error {
	buffer := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				go func() { _, _ = io.Copy(io.Discard, from) }()
				return nil //nolint:nilerr // see above
			}
		}
		if errors.Is(readErr, io.EOF) {
			_ = to.CloseWrite()
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}
