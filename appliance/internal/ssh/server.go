// Package ssh is the SSH server of every sandbox.
package ssh

import (
	"context"
	"errors"
	"net"

	"github.com/ingle-sh/ingle/appliance/internal/sandbox"
)

// Server serves SSH connections.
type Server struct{}

// New returns a Server whose host key follows from a secret seed of 32 bytes.
func New(_ []byte, _ *sandbox.Service) *Server { return &Server{} }

// PublicKey returns the host key as known_hosts has it.
func (s *Server) PublicKey() string { return "" }

// Serve serves one connection, whose caller may use the sandbox, until it or ctx ends.
func (s *Server) Serve(_ context.Context, _ net.Conn, _, _ string) error {
	return errors.ErrUnsupported
}
