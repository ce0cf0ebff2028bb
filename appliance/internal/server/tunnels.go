package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/tunnel"
	"github.com/ingle-sh/ingle/guest/protocol"
	"github.com/ingle-sh/ingle/guest/relay"
)

func (s *server) tunnelRoutes(sandbox string) []route {
	return []route{
		{http.MethodGet, sandbox + "/ports/:port", use, s.tunnelToPort, nil},
		{http.MethodGet, sandbox + "/ssh", use, s.tunnelToSSH, nil},
		{http.MethodGet, "/v1/ssh/host-key", see, func(c call) error { return c.reply(api.SSHHostKey{PublicKey: s.SSH.PublicKey()}, nil) }, nil},
	}
}

func (c call) port() (int, error) {
	port, err := strconv.ParseUint(c.Param("port"), 10, 16)
	if err != nil || port == 0 || port == protocol.AgentPort {
		return 0, api.Invalid("port", "%q is not usable; give 1 to 65535, but not %d, which is the guest agent's", clip(c.Param("port")), protocol.AgentPort)
	}
	return int(port), nil
}

// checkUpgrade refuses a request that is no WebSocket handshake, before it wakes anything.
func (c call) checkUpgrade() error {
	header := c.Request().Header
	offered := strings.FieldsFunc(strings.Join(header.Values("Sec-WebSocket-Protocol"), ","), func(r rune) bool { return r == ',' || r == ' ' })
	if !strings.EqualFold(header.Get("Upgrade"), "websocket") || !slices.Contains(offered, api.TunnelProtocol) {
		return api.Invalid("Upgrade", "this route is a WebSocket; open it with the subprotocol %s, through proxies that pass WebSockets", api.TunnelProtocol)
	}
	return nil
}

func (s *server) tunnelToPort(c call) error {
	port, err := c.port()
	if err == nil {
		err = c.checkUpgrade()
	}
	if err != nil {
		return err
	}
	guest, err := s.Sandboxes.Dial(c.ctx, c.team, c.ref, port)
	if err != nil {
		return err
	}
	defer guest.Close()
	s.serveTunnel(c, func(ctx context.Context, caller *tunnel.Conn) error {
		hangUp := func() {
			if !caller.ReceivedAll() {
				guest.Reset()
			}
			_ = guest.Close()
		}
		defer hangUp()
		defer context.AfterFunc(ctx, hangUp)()
		return relay.Join(caller, guest)
	})
	return nil
}

func (s *server) tunnelToSSH(c call) error {
	if err := c.checkUpgrade(); err != nil {
		return err
	}
	sb, err := s.Store.Sandboxes.Get(c.ctx, c.team, c.ref)
	if err != nil {
		return err
	}
	// Woken first, so that a refusal reaches the caller as the API's error.
	if _, err := s.Sandboxes.Agent(c.ctx, c.team, sb.ID); err != nil {
		return err
	}
	var cancel context.CancelFunc
	c.ctx, cancel = s.whileHere(c.ctx, c.team, sb.ID)
	defer cancel()
	s.serveTunnel(c, func(ctx context.Context, caller *tunnel.Conn) error { return s.SSH.Serve(ctx, caller, c.team, sb.ID) })
	return nil
}

// whileHere returns a context that ends once a sandbox is on another host. An SSH
// connection outlasts a pause, but after a move it could open no session.
func (s *server) whileHere(ctx context.Context, team, id string) (context.Context, context.CancelFunc) {
	if s.Router == nil {
		return ctx, func() {}
	}
	return auth.While(ctx, time.Time{}, func(ctx context.Context) (time.Time, error) {
		if sb, err := s.Store.Sandboxes.Get(ctx, team, id); err == nil && sb.HostID != s.Router.ID() {
			return time.Time{}, peer.ErrElsewhere
		}
		return time.Time{}, nil
	})
}

// serveTunnel upgrades a call. serve's context ends with the tunnel, and with
// the key or token that opened it.
func (s *server) serveTunnel(c call, serve func(context.Context, *tunnel.Conn) error) {
	// No page can send the Authorization header, so its origin says nothing.
	socket, err := websocket.Accept(c.Response(), c.Request(), &websocket.AcceptOptions{Subprotocols: []string{api.TunnelProtocol}, InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	caller := tunnel.New(socket)
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	go func() {
		select {
		case <-caller.Done():
			cancel()
		case <-ctx.Done():
			if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
				caller.Abort(cause)
			}
		}
	}()
	err = serve(ctx, caller)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		caller.Abort(errors.New(classify(err, c.Request()).Message))
	}
	_ = caller.Close()
}
