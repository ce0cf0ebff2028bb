// Package agent talks to the agent in a guest. The agent is untrusted: all that
// it sends is bounded, and its text is made printable.
package agent

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	dialTimeout = 30 * time.Second
	// callTimeout bounds the calls that move no file and wait on no command.
	callTimeout = 2 * time.Minute
	// maxJSONBytes fits a full page of the longest names and symlink targets.
	maxJSONBytes = 32 << 20
)

var (
	// ErrUnreachable means that a call got no whole answer. It may have taken effect.
	ErrUnreachable = errors.New("the guest's agent is not answering")
	// ErrInterrupted means that the client was closed during a call.
	ErrInterrupted = fmt.Errorf("%w: its VM was paused or ended", ErrUnreachable)
)

// Client talks to the agent of one VM.
type Client struct {
	transport *http.Transport
	dial      func(context.Context) (net.Conn, error)
	tunnels   atomic.Int32
	keys      []string
	open      context.Context
	close     context.CancelFunc
}

// NewKey returns a key for an agent.
func NewKey() string { return rand.Text() }

// New returns a client that gives the agent the first of keys. The others are
// keys that the agent may have been given before.
func New(dial func(context.Context) (net.Conn, error), keys []string) *Client {
	c := &Client{dial: dial, keys: keys}
	c.open, c.close = context.WithCancel(context.Background())
	c.transport = &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return redial(c.open, dial) },
		DisableCompression:     true,
		MaxIdleConnsPerHost:    8,
		MaxResponseHeaderBytes: 16 << 10,
		ReadBufferSize:         32 << 10,
		WriteBufferSize:        32 << 10,
	}
	return c
}

// redial tries again sooner than TCP would: a booting guest drops packets.
func redial(ctx context.Context, dial func(context.Context) (net.Conn, error)) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	for patience := 100 * time.Millisecond; ; patience += patience / 8 {
		attempt, cancel := context.WithTimeout(ctx, patience)
		conn, err := dial(attempt)
		cancel()
		if err == nil {
			return conn, nil
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Close ends every call with ErrInterrupted.
func (c *Client) Close() {
	c.close()
	c.transport.CloseIdleConnections()
}

// Closed reports whether Close has been called.
func (c *Client) Closed() bool { return c.open.Err() != nil }

// response is the body of an answer, whose errors are ErrUnreachable.
type response struct {
	body    io.ReadCloser
	explain func(error) error
	release func()
}

func (r *response) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a reader's end is exactly io.EOF
		err = r.explain(err)
	}
	return n, err
}

func (r *response) Close() error {
	defer r.release()
	return r.body.Close()
}

// stream sends a request and returns the body of a successful answer.
func (c *Client) stream(caller context.Context, method, path string, query url.Values, body io.Reader) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(caller)
	stop := context.AfterFunc(c.open, cancel)
	r := &response{release: func() { stop(); cancel() }}
	r.explain = func(err error) error { return c.explain(caller, err) }

	req, err := http.NewRequestWithContext(ctx, method, "http://guest"+path+"?"+query.Encode(), body)
	if err != nil {
		r.release()
		return nil, err
	}
	req.Header[protocol.HeaderKey] = c.keys
	resp, err := c.transport.RoundTrip(req) //nolint:bodyclose // closed through r
	if err != nil {
		r.release()
		return nil, r.explain(err)
	}
	r.body = resp.Body
	if resp.StatusCode != http.StatusOK {
		defer r.Close()
		return nil, refusal(r)
	}
	return r, nil
}

func refusal(body io.Reader) error {
	var reported protocol.Error
	if err := decode(body, &reported); err != nil {
		return err
	}
	code, ok := map[string]api.Code{
		protocol.CodeInvalid:    api.CodeInvalid,
		protocol.CodeNoFile:     api.CodeFileNotFound,
		protocol.CodeNoCommand:  api.CodeCommandNotFound,
		protocol.CodeClosed:     api.CodeConflict,
		protocol.CodePortClosed: api.CodePortClosed,
		protocol.CodeDiskFull:   api.CodeDiskFull,
	}[reported.Code]
	if !ok {
		code = api.CodeGuestFailed
	}
	return &api.Error{Code: code, Field: untrusted.Head(reported.Field, 32), Message: untrusted.Head(reported.Message, 1000)}
}

func readAll(body io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, nonsense(fmt.Errorf("it is over %d bytes", limit))
	}
	return data, err
}

func decode(body io.Reader, result any) error {
	data, err := readAll(body, maxJSONBytes)
	if err != nil || result == nil {
		return err
	}
	if err := json.Unmarshal(data, result); err != nil {
		return nonsense(err)
	}
	return nil
}

func nonsense(err error) error {
	return api.Errorf(api.CodeGuestFailed, "the guest's answer makes no sense: %s", untrusted.Head(err.Error(), 200))
}

// exchange sends a request and decodes the answer into result, if that is not nil.
func (c *Client) exchange(ctx context.Context, method, path string, query url.Values, body io.Reader, result any) error {
	answer, err := c.stream(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	return decode(answer, result)
}

// call is an exchange with a time limit, which sends body, if it is not nil, as JSON.
func (c *Client) call(ctx context.Context, method, path string, query url.Values, body, result any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, ErrUnreachable)
	defer cancel()
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	return c.exchange(ctx, method, path, query, &encoded, result)
}
