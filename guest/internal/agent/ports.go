package agent

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/ingle-sh/ingle/guest/protocol"
	"github.com/ingle-sh/ingle/guest/relay"
)

const connectTimeout = 10 * time.Second

// takeover is a response that keeps the connection, after a 101.
type takeover func(w http.ResponseWriter)

// connectPort joins the caller to a server, whichever of the guest's addresses it is bound to.
func (a *agent) connectPort(r *http.Request) (any, error) {
	dialer, port := net.Dialer{Timeout: connectTimeout, KeepAlive: -1}, r.PathValue("port")
	for _, host := range []string{"127.0.0.1", "::1", protocol.GuestIP} {
		if server, err := dialer.DialContext(r.Context(), "tcp", net.JoinHostPort(host, port)); err == nil {
			return takeover(func(w http.ResponseWriter) { a.relay(w, server.(*net.TCPConn)) }), nil
		}
	}
	return nil, &protocol.Error{Code: protocol.CodePortClosed, Message: fmt.Sprintf("nothing accepts connections on port %s", port)}
}

func (a *agent) relay(w http.ResponseWriter, server *net.TCPConn) {
	defer server.Close()
	// The appliance sends nothing more until it has the answer, so nothing is buffered.
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer a.track(caller, http.StateClosed)
	defer caller.Close()
	if _, err := io.WriteString(caller, "HTTP/1.1 101 Switching Protocols\r\n\r\n"); err != nil {
		return
	}
	if relay.Join(caller.(*net.TCPConn), server) != nil {
		// Resets, so that a cut does not pass for an end.
		_, _ = server.SetLinger(0), caller.(*net.TCPConn).SetLinger(0)
	}
}
