package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// maxAnswerBytes bounds what the agent sends before a port's own bytes.
const maxAnswerBytes = 16 << 10

// Conn is a connection to a TCP port in a guest. Closing its Client cuts it.
type Conn struct {
	net.Conn
	client *Client
	// reader has what was read past the agent's answer, and then the connection.
	reader  io.Reader
	release func()
}

// Dial connects to a port in the guest, also one that is bound to its loopback.
func (c *Client) Dial(ctx context.Context, port int) (*Conn, error) {
	if c.tunnels.Add(1) > api.MaxTunnels {
		c.tunnels.Add(-1)
		return nil, api.Errorf(api.CodeNoCapacity, "the sandbox has %d connections to its ports, which is the limit; close some", api.MaxTunnels)
	}
	limited, cancel := context.WithTimeoutCause(ctx, callTimeout, ErrUnreachable)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	raw, err := redial(limited, c.dial)
	if err != nil {
		c.tunnels.Add(-1)
		return nil, c.explain(ctx, err)
	}
	stop := context.AfterFunc(c.open, func() { reset(raw) })
	conn := &Conn{Conn: raw, client: c, release: sync.OnceFunc(func() { stop(); c.tunnels.Add(-1) })}

	interrupt := context.AfterFunc(limited, func() { _ = raw.SetDeadline(time.Now()) })
	if err = conn.ask(ctx, port); !interrupt() && err == nil {
		err = c.explain(ctx, context.Cause(limited))
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c *Conn) ask(ctx context.Context, port int) error {
	req, err := http.NewRequest(http.MethodGet, fmt.Sprintf("http://guest/ports/%d", port), nil)
	if err != nil {
		return err
	}
	req.Header[protocol.HeaderKey] = c.client.keys
	if err := req.Write(c.Conn); err != nil {
		return c.client.explain(ctx, err)
	}
	answer := bufio.NewReader(io.LimitReader(c.Conn, maxAnswerBytes))
	resp, err := http.ReadResponse(answer, req)
	if err != nil {
		return c.client.explain(ctx, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusSwitchingProtocols {
		return refusal(resp.Body)
	}
	c.reader = io.MultiReader(io.LimitReader(answer, int64(answer.Buffered())), c.Conn)
	return nil
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	if err != nil && c.client.Closed() {
		err = ErrInterrupted
	} else if errors.Is(err, syscall.ECONNRESET) {
		err = api.Errorf(api.CodeGuestFailed, "the server in the sandbox reset the connection")
	}
	return n, err
}

// CloseWrite ends the stream to the guest, and leaves the one from it open.
func (c *Conn) CloseWrite() error {
	half, ok := c.Conn.(interface{ CloseWrite() error })
	if !ok {
		return fmt.Errorf("a %T cannot be half closed", c.Conn)
	}
	return half.CloseWrite()
}

// Close closes the connection.
func (c *Conn) Close() error {
	c.release()
	return c.Conn.Close()
}

// Reset closes the connection so that the guest does not take that for the end of the stream.
func (c *Conn) Reset() {
	c.release()
	reset(c.Conn)
}

func reset(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // it fails only if conn is closed
	}
	_ = conn.Close()
}

// explain says why a call that was made with ctx lost its connection.
func (c *Client) explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case c.Closed():
		return ErrInterrupted
	}
	return fmt.Errorf("%w: %s", ErrUnreachable, untrusted.Head(err.Error(), 200))
}
