// Package ssh serves SSH for sandboxes, from outside them. The API has
// authenticated whoever reaches it, each session is an ordinary command, and no
// guest holds the host key.
//
// Nothing leads from a guest back to the client: that would be a way round the
// broker, or to the client's credentials.
package ssh

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/ingle-sh/ingle/appliance/internal/sandbox"
	"github.com/ingle-sh/ingle/appliance/internal/tunnel"
)

// version starts as OpenSSH's does, or its client would not say when its
// output has closed, and `ssh HOST yes | head` would never end.
const version = "SSH-2.0-OpenSSH_compatible Ingle"

// Server serves every sandbox of an installation, with one host key.
type Server struct {
	key       ssh.Signer
	sandboxes *sandbox.Service
	quotas    quotas

	handshakeLimit time.Duration
	// A client is asked whether it is there after each keepaliveEvery, and has answerLimit to say so.
	keepaliveEvery, answerLimit time.Duration
}

// New returns a Server whose host key is made from a seed of ed25519.SeedSize bytes.
func New(seed []byte, sandboxes *sandbox.Service) *Server {
	key, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed)) // it fails only for other types of key
	return &Server{key: key, sandboxes: sandboxes, handshakeLimit: time.Minute, keepaliveEvery: 30 * time.Second, answerLimit: 10 * time.Minute}
}

// PublicKey returns the host key as known_hosts has it.
func (s *Server) PublicKey() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(s.key.PublicKey())))
}

// Serve speaks SSH for one sandbox until the client leaves or ctx ends. It then
// kills the client's commands and closes conn. Only a refusal or a failed handshake is an error.
func (s *Server) Serve(ctx context.Context, conn net.Conn, team, sandboxID string) error {
	slots, leave, err := s.quotas.admit(sandboxID)
	if err != nil {
		return err
	}
	defer leave()
	return s.serve(ctx, conn, sandboxGuest{s.sandboxes, team, sandboxID}, slots)
}

func (s *Server) serve(ctx context.Context, conn net.Conn, guest guest, slots chan struct{}) error {
	var work sync.WaitGroup
	defer work.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	work.Go(func() {
		<-ctx.Done()
		if t, ok := conn.(*tunnel.Conn); ok && !errors.Is(context.Cause(ctx), context.Canceled) {
			t.Abort(context.Cause(ctx)) // the client is told, say, that its token has ended
		}
		_ = conn.Close()
	})

	config := &ssh.ServerConfig{NoClientAuth: true, ServerVersion: version}
	config.KeyExchanges, config.MACs = ssh.SupportedAlgorithms().KeyExchanges, ssh.SupportedAlgorithms().MACs // none with a known weakness
	config.AddHostKey(s.key)
	slow := time.AfterFunc(s.handshakeLimit, hangUp)
	client, channels, requests, err := ssh.NewServerConn(conn, config)
	if slow.Stop(); err != nil {
		return fmt.Errorf("SSH handshake: %w", err)
	}

	c := &connection{guest: guest, user: client.User()}
	work.Go(func() { s.keepAlive(ctx, client, hangUp) })
	work.Go(func() { c.refuseRequests(requests) })
	for channel := range channels {
		select {
		case slots <- struct{}{}:
			work.Go(func() {
				c.open(ctx, channel)
				<-slots
			})
		default:
			_ = channel.Reject(ssh.ResourceShortage, fmt.Sprintf("the sandbox has %d channels open; close some", maxChannels))
		}
	}
	return nil
}

// keepAlive hangs up on a client that has gone silent, whose commands would
// otherwise keep their sandbox from ever being idle.
func (s *Server) keepAlive(ctx context.Context, client ssh.Conn, hangUp func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.keepaliveEvery):
		}
		silent := time.AfterFunc(s.answerLimit, hangUp)
		_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil) // a refusal is an answer
		silent.Stop()
	}
}
