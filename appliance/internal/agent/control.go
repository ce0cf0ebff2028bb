package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// clockTolerance is the largest delay that may end up in the guest's clock.
const clockTolerance = 50 * time.Millisecond

// Identify gives the guest an identity, with the client's key, the time and
// fresh entropy. It waits for the agent until ctx ends, and returns the
// agent's warning, if any.
func (c *Client) Identify(ctx context.Context, id protocol.Identity) (string, error) {
	id.Key, id.Entropy = c.keys[0], make([]byte, 32)
	rand.Read(id.Entropy)
	var hello protocol.Hello
	for {
		id.Time = time.Now()
		err := c.call(ctx, http.MethodPut, "/identity", nil, id, &hello)
		if err == nil {
			break
		}
		if !errors.Is(err, ErrUnreachable) || errors.Is(err, ErrInterrupted) || ctx.Err() != nil {
			return "", err
		}
		time.Sleep(10 * time.Millisecond)
	}
	if hello.Version < 1 || hello.Version > protocol.Version {
		return "", nonsense(fmt.Errorf("it speaks protocol %d, and this appliance up to %d", hello.Version, protocol.Version))
	}
	// A guest that is still booting or faulting its memory in reads the time late.
	for sent, tries := id.Time, 0; time.Since(sent) > clockTolerance && tries < 3; tries++ {
		sent = time.Now()
		if err := c.call(ctx, http.MethodPut, "/clock", nil, sent, nil); err != nil {
			return "", err
		}
	}
	return untrusted.Head(hello.Warning, 500), nil
}

// RunningCommands counts the commands, attached or detached, that have not
// ended. What an ended command left in the background does not count.
func (c *Client) RunningCommands(ctx context.Context) (int, error) {
	var activity protocol.Activity
	err := c.call(ctx, http.MethodGet, "/activity", nil, nil, &activity)
	return max(activity.Running, 0), err
}

// Sync flushes the guest's disk.
func (c *Client) Sync(ctx context.Context) error {
	return c.exchange(ctx, http.MethodPost, "/sync", nil, nil, nil)
}

// Halt ends the guest's processes and flushes its disk.
func (c *Client) Halt(ctx context.Context) error {
	return c.exchange(ctx, http.MethodPost, "/halt", nil, nil, nil)
}

// Layer streams what a build has changed since the last Layer or SkipLayer, as an OCI layer.
func (c *Client) Layer(ctx context.Context) (io.ReadCloser, error) {
	return c.stream(ctx, http.MethodGet, "/layer", nil, nil)
}

// ApplyLayer repeats in a build the changes that Layer gave in another.
func (c *Client) ApplyLayer(ctx context.Context, layer io.Reader) error {
	return c.exchange(ctx, http.MethodPut, "/layer", nil, io.NopCloser(layer), nil)
}

// SkipLayer leaves a build's changes so far out of its next Layer.
func (c *Client) SkipLayer(ctx context.Context) error {
	return c.exchange(ctx, http.MethodDelete, "/layer", nil, nil, nil)
}
