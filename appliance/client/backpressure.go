package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// The wait after a temporary refusal doubles from one of these to the other.
const (
	firstRefusalWait = 250 * time.Millisecond
	lastRefusalWait  = 4 * time.Second
)

// unavailableFor is how long a patient call outlasts api.CodeUnavailable, which is twice what a failover takes.
const unavailableFor = time.Minute

// waitOutRefusals sends a request until it gets any answer but a temporary refusal, or
// api.CodeUnavailable within patience of the first such. A request whose own body
// has been read from is not sent again.
func waitOutRefusals(req *http.Request, patience time.Duration, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	ctx := req.Context()
	var refusal *api.Error
	giveUpAt := sync.OnceValue(func() time.Time { return time.Now().Add(patience) })
	for wait := firstRefusalWait; ctx.Err() == nil || refusal == nil; wait = min(2*wait, lastRefusalWait) {
		attempt, body := lend(req)
		resp, err := send(attempt)
		answer, refused := errors.AsType[*api.Error](err)
		switch {
		case refused && (answer.Temporary || answer.Code == api.CodeUnavailable && time.Until(giveUpAt()) > 0) && body.takeBack():
			refusal = answer
			// Jitter keeps callers that were refused together from coming back together.
			select {
			case <-time.After(wait/2 + rand.N(wait)):
			case <-ctx.Done():
			}
		case err == nil || refused || refusal == nil || ctx.Err() == nil:
			return resp, err
		}
	}
	if !refusal.Temporary {
		return nil, fmt.Errorf("%w; the wait ended: %w", refusal, context.Cause(ctx))
	}
	return nil, fmt.Errorf("%w; the wait for room ended: %w", refusal, context.Cause(ctx))
}

// lend returns a copy of a request for one attempt.
func lend(req *http.Request) (*http.Request, *lentBody) {
	attempt, body := req.Clone(req.Context()), &lentBody{source: req.Body}
	if req.Body != nil && req.Body != http.NoBody {
		attempt.Body = body
	}
	return attempt, body
}

// lentBody is one attempt's use of a stream. Closing the stream is up to its owner.
type lentBody struct {
	source io.Reader
	state  atomic.Int32
}

// The states of a lentBody.
const (
	bodyUnread = iota
	bodyRead
	bodyTakenBack
)

func (b *lentBody) Read(p []byte) (int, error) {
	if b.state.CompareAndSwap(bodyUnread, bodyRead); b.state.Load() == bodyTakenBack {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.source.Read(p)
}

func (b *lentBody) Close() error { return nil }

// takeBack reports whether the stream is untouched, and keeps it so.
func (b *lentBody) takeBack() bool { return b.state.CompareAndSwap(bodyUnread, bodyTakenBack) }
