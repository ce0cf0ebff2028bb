package ssh

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// loopback holds the names of a guest's own loopback. No name is ever resolved.
var loopback = []string{"localhost", "127.0.0.1", "::1"}

// forward joins a channel to a port in the guest, for ssh -L, -D and -W.
func (c *connection) forward(ctx context.Context, offer ssh.NewChannel) {
	var to struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}
	if ssh.Unmarshal(offer.ExtraData(), &to) != nil {
		_ = offer.Reject(ssh.ConnectionFailed, "the request is malformed")
		return
	}
	if !slices.Contains(loopback, strings.ToLower(to.Host)) {
		_ = offer.Reject(ssh.Prohibited, fmt.Sprintf("only the sandbox's own ports are forwarded; use localhost in place of %.80q", to.Host))
		return
	}
	if to.Port == 0 || to.Port > math.MaxUint16 || to.Port == protocol.AgentPort {
		_ = offer.Reject(ssh.Prohibited, fmt.Sprintf("port %d is not usable; give 1 to 65535, but not %d, which is the guest agent's", to.Port, protocol.AgentPort))
		return
	}
	port, err := c.guest.dial(ctx, int(to.Port))
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, explain(err))
		return
	}
	defer port.Close()
	defer context.AfterFunc(ctx, func() { _ = port.Close() })()
	if channel, requests, err := offer.Accept(); err == nil {
		join(channel, requests, port)
	}
}

// join copies both ways, passing on the end of each, until the channel is closed.
func join(channel ssh.Channel, requests <-chan *ssh.Request, port stream) {
	var copying sync.WaitGroup
	defer copying.Wait()
	sent := make(chan struct{})
	copying.Go(func() {
		defer close(sent)
		if _, err := io.Copy(port, channel); err != nil || port.CloseWrite() != nil {
			_, _ = io.Copy(io.Discard, channel) // the guest's last words may still be on their way
		}
	})
	copying.Go(func() {
		if _, err := io.Copy(channel, port); err == nil && channel.CloseWrite() == nil {
			<-sent
		}
		_ = channel.Close()
	})
	ssh.DiscardRequests(requests)
	// What the client sent before it closed the channel is still delivered.
	<-sent
	_ = port.Close()
}
