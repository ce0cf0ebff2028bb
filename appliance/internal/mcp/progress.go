package mcp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const progressEvery = 2 * time.Second

// progress tells a client that asked for it that a call is still under way.
type progress struct {
	message atomic.Pointer[string]
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// reportProgress notifies the client until stop is called. The count is in seconds.
func reportProgress(ctx context.Context, req *sdk.CallToolRequest) *progress {
	p := &progress{}
	p.set("working")
	ctx, p.cancel = context.WithCancel(ctx)
	token := req.Params.GetProgressToken()
	if token == nil {
		return p
	}
	p.running.Go(func() {
		for elapsed, tick := progressEvery, time.Tick(progressEvery); ; elapsed += progressEvery {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				params := &sdk.ProgressNotificationParams{ProgressToken: token, Progress: elapsed.Seconds(), Message: *p.message.Load()}
				_ = req.Session.NotifyProgress(ctx, params) // if the client has left, ctx ends
			}
		}
	})
	return p
}

// set gives the message of later notifications.
func (p *progress) set(message string) { p.message.Store(&message) }

// stop returns once no notification can follow.
func (p *progress) stop() {
	p.cancel()
	p.running.Wait()
}
