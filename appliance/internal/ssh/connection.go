package ssh

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
)

const (
	noRemoteForwarding = "remote forwarding is refused: it would take the sandbox round its egress rules; allow the host there instead"
	noAgentForwarding  = "agent forwarding is refused: it would let the sandbox use your keys; bind a secret instead"
	noX11Forwarding    = "X11 forwarding is refused: it would let the sandbox use your display"
)

// connection is what the channels of one client share. Errors in writing to the
// client are dropped throughout: they mean that it has left, which the end of
// its requests shows.
type connection struct {
	guest guest
	user  string

	mu sync.Mutex
	// refusals wait for a session to print them, since SSH's refusal of a request has no room for a reason.
	refusals []string
}

// open serves a channel until the client has closed it.
func (c *connection) open(ctx context.Context, channel ssh.NewChannel) {
	switch channel.ChannelType() {
	case "session":
		c.session(ctx, channel)
	case "direct-tcpip":
		c.forward(ctx, channel)
	default:
		_ = channel.Reject(ssh.UnknownChannelType, "a sandbox takes only sessions and connections to its own TCP ports")
	}
}

// refuseRequests answers the requests that are about no channel. That is all a keepalive needs.
func (c *connection) refuseRequests(requests <-chan *ssh.Request) {
	for req := range requests {
		if req.Type == "tcpip-forward" || req.Type == "streamlocal-forward@openssh.com" {
			c.refused(noRemoteForwarding)
		}
		_ = req.Reply(false, nil)
	}
}

func (c *connection) refused(reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.refusals, reason) {
		c.refusals = append(c.refusals, reason)
	}
}

func (c *connection) takeRefusals() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.refusals
	c.refusals = nil
	return taken
}

// explain words an error for a terminal.
func explain(err error) string {
	if known, ok := errors.AsType[*api.Error](err); ok && known.Field == "user" {
		err = errors.New(known.Message)
	}
	return untrusted.Head(err.Error(), 1024)
}
