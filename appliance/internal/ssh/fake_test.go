package ssh

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"io"
	"net"
	"strconv"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
)

// fakeGuest hands each command to the test, which plays its part. Its ports are the test's own.
type fakeGuest struct {
	started chan *fakeProcess
}

func (g fakeGuest) start(_ context.Context, req api.StreamRequest) (process, error) {
	if req.User == "ghost" {
		return nil, api.Invalid("user", "the sandbox has no user \"ghost\"\x1b[2J")
	}
	p := &fakeProcess{
		req: req, output: make(chan string), exit: make(chan int), closed: make(chan struct{}),
		inputs: make(chan agent.Input), written: make(chan error), signals: make(chan string), sizes: make(chan api.TerminalSize),
	}
	g.started <- p
	return p, nil
}

func (fakeGuest) dial(ctx context.Context, port int) (stream, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return nil, api.Errorf(api.CodePortClosed, "nothing listens")
	}
	return conn.(*net.TCPConn), nil
}

// fakeProcess blocks in each call until the test takes it, as a paused guest does.
type fakeProcess struct {
	req     api.StreamRequest
	output  chan string
	exit    chan int
	closed  chan struct{}
	inputs  chan agent.Input
	written chan error
	signals chan string
	sizes   chan api.TerminalSize
}

func (p *fakeProcess) Wait(ctx context.Context, stdout, _ io.Writer) (api.Exit, error) {
	for {
		select {
		case text := <-p.output:
			if _, err := io.WriteString(stdout, text); err != nil {
				return api.Exit{}, err
			}
		case code := <-p.exit:
			return api.Exit{ExitCode: code}, nil
		case <-ctx.Done():
			return api.Exit{}, ctx.Err()
		}
	}
}

func (p *fakeProcess) Close() { close(p.closed) }

func (p *fakeProcess) write(ctx context.Context, input agent.Input) error {
	input.Data = bytes.Clone(input.Data)
	if err := offer(ctx, p.inputs, input); err != nil {
		return err
	}
	select {
	case err := <-p.written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *fakeProcess) signal(ctx context.Context, name string) error {
	return offer(ctx, p.signals, name)
}

func (p *fakeProcess) resize(ctx context.Context, size api.TerminalSize) error {
	return offer(ctx, p.sizes, size)
}

func offer[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func next[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(time.Minute):
		t.Fatal("nothing happened")
		panic("unreachable")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// rig is a server for one connection, whose other end is conn.
type rig struct {
	fakeGuest
	server *Server
	conn   net.Conn
	revoke func()
	served chan error // closed after its value
}

func newRig(t *testing.T, adjust ...func(*Server)) *rig {
	r := &rig{fakeGuest: fakeGuest{make(chan *fakeProcess, 1)}, server: New(make([]byte, ed25519.SeedSize), nil), served: make(chan error, 1)}
	for _, f := range adjust {
		f(r.server)
	}
	listener := listen(t)
	var err error
	r.conn, err = net.Dial("tcp", listener.Addr().String())
	check(t, err)
	far, err := listener.Accept()
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	r.revoke = cancel
	go func() {
		r.served <- r.server.serve(ctx, far, r.fakeGuest, make(chan struct{}, maxChannels))
		close(r.served)
	}()
	t.Cleanup(func() {
		_ = r.conn.Close()
		_ = next(t, r.served) // every goroutine has ended
	})
	return r
}

func (r *rig) handshake(t *testing.T, user string) (ssh.Conn, <-chan ssh.NewChannel, <-chan *ssh.Request) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(r.server.PublicKey()))
	check(t, err)
	conn, channels, requests, err := ssh.NewClientConn(r.conn, "", &ssh.ClientConfig{User: user, HostKeyCallback: ssh.FixedHostKey(key)})
	check(t, err)
	return conn, channels, requests
}

func (r *rig) login(t *testing.T, user string) *ssh.Client {
	return ssh.NewClient(r.handshake(t, user))
}

type clientSession struct {
	*ssh.Session
	stdin          io.WriteCloser
	stdout, stderr bytes.Buffer
}

func newSession(t *testing.T, client *ssh.Client) *clientSession {
	opened, err := client.NewSession()
	check(t, err)
	s := &clientSession{Session: opened}
	s.Stdout, s.Stderr = &s.stdout, &s.stderr
	s.stdin, err = s.StdinPipe()
	check(t, err)
	return s
}
