// Package tunnel carries a connection over a WebSocket, as api.TunnelProtocol describes.
package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	// An empty message keeps proxies from closing a quiet tunnel. A ping would
	// not do: its answer can wait behind data that nobody is reading yet.
	keepaliveEvery = 30 * time.Second
	// maxReasonBytes is what a close frame has room for.
	maxReasonBytes = 123
)

// Conn is one end of a tunnel. Unlike a socket's, a deadline that passes closes it.
type Conn struct {
	socket *websocket.Conn
	open   context.Context
	end    context.CancelFunc

	closedHere, sentAll, receivedAll atomic.Bool

	reading sync.Mutex
	message io.Reader
	readErr error

	readDeadline, writeDeadline *time.Timer
}

// New takes over a WebSocket.
func New(socket *websocket.Conn) *Conn { return newConn(socket, time.Tick(keepaliveEvery)) }

func newConn(socket *websocket.Conn, keepalives <-chan time.Time) *Conn {
	socket.SetReadLimit(-1) // messages are streamed
	c := &Conn{socket: socket}
	c.open, c.end = context.WithCancel(context.Background())
	c.readDeadline, c.writeDeadline = time.AfterFunc(time.Hour, c.drop), time.AfterFunc(time.Hour, c.drop)
	_ = c.SetDeadline(time.Time{})
	go c.keepAlive(keepalives)
	return c
}

// keepAlive stops at the end of this side's stream. The peer may then close with its
// last bytes still on their way, and its host would answer a message by dropping them.
func (c *Conn) keepAlive(tick <-chan time.Time) {
	for {
		select {
		case <-c.open.Done():
			return
		case <-tick:
			if c.sentAll.Load() {
				return
			}
			if _, err := c.Write(nil); err != nil {
				c.end() // the reader may be held up, and never learn that the peer has left
			}
		}
	}
}

func (c *Conn) Read(p []byte) (n int, err error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	for n == 0 && len(p) > 0 && c.readErr == nil {
		if c.message == nil {
			c.message, c.readErr = c.next()
			continue
		}
		if n, err = c.message.Read(p); err == io.EOF { // a cut connection's error wraps io.EOF
			c.message = nil
		} else if err != nil {
			c.readErr = c.lost(err)
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, c.readErr
}

// next returns the next message of data, or io.EOF.
func (c *Conn) next() (io.Reader, error) {
	kind, message, err := c.socket.Reader(context.Background())
	if err != nil {
		return nil, c.lost(err)
	}
	if kind == websocket.MessageBinary {
		return message, nil
	}
	if text, err := io.ReadAll(io.LimitReader(message, 64)); err != nil || string(text) != api.TunnelEOF {
		err = fmt.Errorf("the only text message is %q; send data as binary", api.TunnelEOF)
		c.Abort(err)
		return nil, err
	}
	c.receivedAll.Store(true)
	go c.drain()
	return nil, io.EOF
}

// drain goes on reading after the peer's stream has ended, to notice its close.
func (c *Conn) drain() {
	defer c.drop()
	for {
		_, message, err := c.socket.Reader(context.Background())
		if err == nil {
			_, err = io.Copy(io.Discard, message)
		}
		if err != nil {
			return
		}
	}
}

// lost explains a failed read. Only a normal close is io.EOF.
func (c *Conn) lost(err error) error {
	defer c.drop()
	closed, ok := errors.AsType[websocket.CloseError](err)
	switch {
	case c.closedHere.Load():
		return net.ErrClosed
	case ok && closed.Code == websocket.StatusNormalClosure:
		c.receivedAll.Store(true)
		return io.EOF
	case ok && closed.Reason != "":
		return fmt.Errorf("the tunnel was cut: %s", closed.Reason)
	}
	return fmt.Errorf("the tunnel was cut: %v", err) //nolint:errorlint // must not pass for io.EOF
}

func (c *Conn) Write(p []byte) (int, error) {
	if err := c.socket.Write(context.Background(), websocket.MessageBinary, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// CloseWrite ends this side's stream, and leaves the peer's open.
func (c *Conn) CloseWrite() error {
	c.sentAll.Store(true)
	return c.socket.Write(context.Background(), websocket.MessageText, []byte(api.TunnelEOF))
}

// Close ends both streams.
func (c *Conn) Close() error {
	c.closeWith(websocket.StatusNormalClosure, "")
	return nil
}

// Abort closes the tunnel so that the peer's read fails with the start of cause.
func (c *Conn) Abort(cause error) {
	reason := cause.Error()
	c.closeWith(websocket.StatusInternalError, strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], ""))
}

func (c *Conn) closeWith(status websocket.StatusCode, reason string) {
	c.closedHere.Store(true)
	c.end()
	_ = c.socket.Close(status, reason) // the peer may have left
	c.drop()
}

func (c *Conn) drop() {
	c.closedHere.Store(true)
	c.end()
	_ = c.socket.CloseNow()
}

// Done is closed once the tunnel is. That the peer has closed it is seen
// when all that it sent has been read, or a keepalive fails.
func (c *Conn) Done() <-chan struct{} { return c.open.Done() }

// ReceivedAll reports whether the peer's stream has been read to an orderly end.
func (c *Conn) ReceivedAll() bool { return c.receivedAll.Load() }

// LocalAddr names no real address.
func (c *Conn) LocalAddr() net.Addr { return &net.UnixAddr{Net: "tunnel", Name: "tunnel"} }

// RemoteAddr names no real address.
func (c *Conn) RemoteAddr() net.Addr { return c.LocalAddr() }

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline closes the tunnel at t, unless it is set again first.
func (c *Conn) SetReadDeadline(t time.Time) error { return arm(c.readDeadline, t) }

// SetWriteDeadline closes the tunnel at t, unless it is set again first.
func (c *Conn) SetWriteDeadline(t time.Time) error { return arm(c.writeDeadline, t) }

func arm(timer *time.Timer, t time.Time) error {
	if timer.Stop(); !t.IsZero() {
		timer.Reset(time.Until(t))
	}
	return nil
}
