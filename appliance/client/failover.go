package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// watchBeats is how long a request waits for its answer between checks of its endpoint.
	watchBeats = 3
	// lastChecks is how many checks in a row must fail before a request that
	// cannot be sent again is given up. Any other is given up after one.
	lastChecks = 4
)

// fleetKeepAlive ends a stream or a tunnel about 30 seconds after its host has died.
var fleetKeepAlive = net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 4}

// unsentError is the failure of a request that no appliance can have seen.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// RoundTrip takes a request to the first endpoint, and sends it to one that
// works. Where shouldRetry allows, it goes on to the others with no wait.
func (f *fleet) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	for left := len(f.bases) - 1; ; left-- {
		i, err := f.choose(ctx)
		if err != nil {
			return nil, unsentError{err}
		}
		attempt, stream, err := f.address(req, f.bases[i])
		if err != nil {
			return nil, err
		}
		resp, err := f.watch(attempt, f.bases[i])
		if ctx.Err() != nil {
			return resp, err
		}
		again, _ := shouldRetry(ctx, resp, err)
		f.note(i, again || err != nil)
		if !again || left == 0 || !stream.takeBack() {
			return resp, err
		}
		if err == nil {
			_ = resp.Body.Close() // the next endpoint's answer takes its place
		}
	}
}

// address returns a copy of a request for one endpoint, and its loan of a body that can be read only once.
func (f *fleet) address(req *http.Request, base string) (attempt *http.Request, stream *lentBody, err error) {
	attempt, stream = lend(req)
	if attempt.URL, err = url.Parse(base + strings.TrimPrefix(req.URL.String(), f.bases[0])); err != nil {
		return nil, nil, err
	}
	if attempt.Host = attempt.URL.Host; req.GetBody != nil {
		attempt.Body, err = req.GetBody()
	}
	return attempt, stream, err
}

// watch sends a request, and gives it up if its endpoint stops answering others.
// An answer can rightly take hours, and a host that dies closes no connection.
func (f *fleet) watch(req *http.Request, base string) (*http.Response, error) {
	var sought, connected atomic.Bool
	ctx, cancel := context.WithCancelCause(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { sought.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	final := ctx.Value(onceKey{}) != nil || req.Body != nil && req.GetBody == nil
	waiting, answered := context.WithCancel(ctx)
	go func() {
		if err := f.awaitSilence(waiting, base, func() bool { return final && connected.Load() }); err != nil {
			cancel(err)
		}
	}()
	resp, err := f.next.RoundTrip(req.WithContext(ctx))
	answered()

	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else {
			err = fmt.Errorf("%s: %w", base, err)
		}
		if cancel(nil); sought.Load() && !connected.Load() {
			err = unsentError{err}
		}
		return nil, err
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		cancel(nil) // the connection is the caller's now
	} else {
		resp.Body = releasingBody{resp.Body, cancel}
	}
	if err := f.admit(base, resp); err != nil {
		return nil, errors.Join(err, resp.Body.Close())
	}
	return resp, nil
}

// awaitSilence returns why an endpoint counts as gone, or nil when ctx ends.
func (f *fleet) awaitSilence(ctx context.Context, base string, final func() bool) error {
	for failures := 0; ; {
		select {
		case <-time.After(watchBeats * f.beat):
		case <-ctx.Done():
			return nil
		}
		_, err, _ := f.asking.Do(base, func() (any, error) { return nil, f.check(context.Background(), base) })
		if failures++; err == nil || ctx.Err() != nil {
			failures = 0
		} else if failures >= lastChecks || !final() {
			// The cause is not wrapped: that the check could not connect says nothing of the request.
			return errors.New("the endpoint stopped answering: " + err.Error())
		}
	}
}

// releasingBody ends its request's context when it is closed.
type releasingBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b releasingBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
