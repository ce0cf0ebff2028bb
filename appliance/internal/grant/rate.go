package grant

import (
	"context"
	"net"

	"golang.org/x/time/rate"
)

// burst is the most that a connection moves between waits.
const burst = 64 << 10

// pace is the rate limit that all of a guest's connections share.
type pace struct {
	open    context.Context
	close   context.CancelFunc
	in, out *rate.Limiter
}

func newPace() *pace {
	p := &pace{in: rate.NewLimiter(rate.Inf, burst), out: rate.NewLimiter(rate.Inf, burst)}
	p.open, p.close = context.WithCancel(context.Background())
	return p
}

// set limits each direction. Zero lifts the limit.
func (p *pace) set(mibPerSecond int) {
	limit := rate.Inf
	if mibPerSecond > 0 {
		limit = rate.Limit(mibPerSecond << 20)
	}
	p.in.SetLimit(limit)
	p.out.SetLimit(limit)
}

type pacedListener struct {
	net.Listener
	pace *pace
}

func (l pacedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return pacedConn{conn.(tcpConn), l.pace}, nil
}

// tcpConn is what the broker uses of a TCP connection, without the methods
// that would let a copy go around the limit.
type tcpConn interface {
	net.Conn
	CloseWrite() error
	SetLinger(seconds int) error
}

type pacedConn struct {
	tcpConn
	pace *pace
}

func (c pacedConn) Read(p []byte) (int, error) {
	n, err := c.tcpConn.Read(p[:min(len(p), burst)])
	if c.pace.out.WaitN(c.pace.open, n) != nil {
		return n, net.ErrClosed
	}
	return n, err
}

func (c pacedConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		part := p[written:min(len(p), written+burst)]
		if c.pace.in.WaitN(c.pace.open, len(part)) != nil {
			return written, net.ErrClosed
		}
		var n int
		n, err = c.tcpConn.Write(part)
		written += n
	}
	return written, err
}
