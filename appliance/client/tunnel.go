package client

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/tunnel"
)

// Tunnel is a connection through the API. It is a net.Conn that also has
// CloseWrite, and that a deadline closes when it passes.
type Tunnel struct{ *tunnel.Conn }

// Dial connects to a TCP port in a sandbox, waking it if it must. ctx bounds only
// the dial. A pause cuts the connection.
func (c *Client) Dial(ctx context.Context, ref string, port int) (*Tunnel, error) {
	return c.upgrade(ctx, sandboxPath(ref)+"/ports/"+strconv.Itoa(port))
}

// DialSSH connects to a sandbox's SSH server, which asks for no further credential.
func (c *Client) DialSSH(ctx context.Context, ref string) (*Tunnel, error) {
	return c.upgrade(ctx, sandboxPath(ref)+"/ssh")
}

// SSHHostKey returns the key that the SSH server of every sandbox has.
func (c *Client) SSHHostKey(ctx context.Context) (*api.SSHHostKey, error) {
	return call[api.SSHHostKey](ctx, c, request{method: http.MethodGet, path: "/v1/ssh/host-key"})
}

func (c *Client) upgrade(ctx context.Context, path string) (*Tunnel, error) {
	sender := &handshake{client: c, path: path}
	socket, _, err := websocket.Dial(ctx, c.base+path, &websocket.DialOptions{ //nolint:bodyclose // the socket owns it
		HTTPClient: &http.Client{Transport: sender}, Subprotocols: []string{api.TunnelProtocol},
	})
	if sender.err != nil {
		return nil, sender.err
	}
	if err != nil {
		return nil, fmt.Errorf("open a tunnel, which needs any proxy on the way to pass WebSockets: %w", err)
	}
	return &Tunnel{tunnel.New(socket)}, nil
}

// handshake sends a WebSocket's first request as the client sends any other.
type handshake struct {
	client *Client
	path   string
	err    error
}

func (h *handshake) RoundTrip(req *http.Request) (resp *http.Response, _ error) {
	resp, h.err = h.client.send(req.Context(), request{method: http.MethodGet, path: h.path, header: req.Header})
	return resp, h.err
}
