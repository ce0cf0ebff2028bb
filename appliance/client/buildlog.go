package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

func buildLogPath(ref string, version int) string {
	return fmt.Sprintf("%s/builds/%d/log", templatePath(ref), version)
}

// BuildLog returns what a build has printed so far. The caller closes it.
func (c *Client) BuildLog(ctx context.Context, ref string, version int) (io.ReadCloser, error) {
	return c.open(ctx, request{method: http.MethodGet, path: buildLogPath(ref, version)})
}

// FollowBuildLog is BuildLog for all that a build prints until it ends.
func (c *Client) FollowBuildLog(ctx context.Context, ref string, version int) (io.ReadCloser, error) {
	r := request{method: http.MethodGet, path: buildLogPath(ref, version), query: params("follow", "true"), patient: true}
	if c.oidc == nil && c.fleet == nil {
		return c.open(ctx, r)
	}
	ctx, cancel := context.WithCancel(ctx)
	log := &resumedLog{ctx: ctx, cancel: cancel, client: c, request: r, now: time.Now}
	if c.oidc != nil {
		log.now = c.oidc.now
	}
	if err := log.open(); err != nil {
		cancel()
		return nil, err
	}
	return log, nil
}

// resumedLog reads on when the end of a session, or the loss of one endpoint of several, cuts its response.
type resumedLog struct {
	ctx     context.Context
	cancel  context.CancelFunc
	client  *Client
	request request
	now     func() time.Time

	body   io.ReadCloser
	opened time.Time
	offset int64
}

func (l *resumedLog) open() error {
	body, err := l.client.open(l.ctx, l.request)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, body, l.offset); err != nil {
		return errors.Join(fmt.Errorf("find the place in the log again: %w", err), body.Close())
	}
	l.body, l.opened = body, l.now()
	return nil
}

func (l *resumedLog) Read(p []byte) (int, error) {
	n, err := l.body.Read(p)
	l.offset += int64(n)
	// A response that fails right after it began would do so again.
	if err == nil || errors.Is(err, io.EOF) || l.ctx.Err() != nil || l.now().Sub(l.opened) < reconnectEvery {
		return n, err
	}
	_ = l.body.Close() // it has failed already
	return n, l.open()
}

// Close ends the response by its context, so it can be called during a Read.
func (l *resumedLog) Close() error {
	l.cancel()
	return nil
}
