package agent

import (
	"context"
	"errors"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
)

// Tail returns the last limit bytes that a detached command has written so
// far, made printable.
func (c Command) Tail(ctx context.Context, limit int) (string, error) {
	output, err := c.OpenOutput(ctx, 0)
	if err != nil {
		return "", err
	}
	// One byte more than is shown lets untrusted.Tail mark the cut.
	output.offset = max(0, output.opened.Written-int64(limit)-1)
	var text []byte
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, ErrUnreachable)
	defer cancel()
	enough := errors.New("enough output")
	_, err = output.CatchUp(ctx, func(event api.StreamEvent) error {
		if text = append(text, event.Data...); len(text) > limit {
			return enough
		}
		return nil
	})
	if errors.Is(err, enough) {
		err = nil
	}
	return untrusted.Tail(string(text), limit), err
}
