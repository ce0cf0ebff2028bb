package broker

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"time"
)

// drop logs a refusal and resets the connection.
func (c *connection) drop(r *refusal) {
	c.entry.refused(r)
	c.entry.end()
	c.reset()
}

// explain logs a refusal, and tells the guest the reason in its own protocol if
// that is HTTP, SSH or PostgreSQL.
func (c *connection) explain(ctx context.Context, r *refusal) {
	c.entry.refused(r)
	c.entry.end()
	limits := c.session.broker.limits
	if c.protocol == protocolUnknown {
		patience := limits.silence
		if c.onWebPort() {
			patience = limits.handshake
		}
		if c.awaitFor(patience) == nil {
			c.protocol = sniff(c.ahead, c.dest.Port)
		}
	}
	if c.protocol == protocolTLS || c.protocol == protocolHTTP {
		c.serveHTTP(ctx, func(x *exchange) *refusal {
			// The next request gets a new connection, and with it a new verdict.
			x.w.Header().Set("Connection", "close")
			return r
		})
		return
	}

	_ = c.SetDeadline(time.Now().Add(limits.handshake)) // fails only if it is closed already
	switch {
	case bytes.HasPrefix(c.ahead, []byte("SSH-")):
		sayLast(c, sshDisconnect(r.text()))
	case postgresCode(c.ahead)>>16 == postgresRequest, postgresCode(c.ahead)>>16 == postgresVersion:
		c.tellPostgres(ctx, r)
	default:
		c.reset()
	}
}

// sayLast sends a message and waits for the peer to hang up: closing with its
// bytes unread would reset the connection and lose the message.
func sayLast(conn net.Conn, message []byte) {
	if _, err := conn.Write(message); err == nil {
		_, _ = io.CopyN(io.Discard, conn, 64<<10)
	}
}

// sshDisconnect returns a server's greeting and a disconnect message (RFC 4253).
func sshDisconnect(text string) []byte {
	const disconnect, hostNotAllowed, block, minPadding = 1, 1, 8, 4
	payload := binary.BigEndian.AppendUint32([]byte{disconnect}, hostNotAllowed)
	payload = append(binary.BigEndian.AppendUint32(payload, uint32(len(text))), text...)
	payload = binary.BigEndian.AppendUint32(payload, 0) // no language
	padding := minPadding + (block-(5+len(payload)+minPadding)%block)%block
	packet := binary.BigEndian.AppendUint32(nil, uint32(1+len(payload)+padding))
	return slices.Concat([]byte("SSH-2.0-ingle\r\n"), packet, []byte{byte(padding)}, payload, make([]byte, padding))
}

// A PostgreSQL client's first message has its length and a code. The code's
// upper half is one of these.
const (
	postgresVersion = 3
	postgresRequest = 1234
	postgresTLS     = postgresRequest<<16 | 5679
)

// postgresCode returns zero for what is not one whole first message.
func postgresCode(message []byte) uint32 {
	if len(message) < 8 || int(binary.BigEndian.Uint32(message)) != len(message) {
		return 0
	}
	return binary.BigEndian.Uint32(message[4:])
}

// tellPostgres agrees to TLS and to no other encryption, and answers the
// start-up message with an error.
func (c *connection) tellPostgres(ctx context.Context, r *refusal) {
	conn := net.Conn(c)
	message := make([]byte, 4096)
	for range 3 {
		n, err := conn.Read(message)
		code := postgresCode(message[:n])
		switch {
		case err != nil:
			return
		case code == postgresTLS && conn == net.Conn(c):
			_, _ = conn.Write([]byte("S")) // a failure shows in the handshake
			var failed *refusal
			if conn, failed = c.terminateTLS(ctx); failed != nil {
				return
			}
		case code>>16 == postgresRequest:
			_, _ = conn.Write([]byte("N")) // a failure shows in the next read
		default:
			fields := "SFATAL\x00VFATAL\x00C08004\x00M" + r.text() + "\x00\x00"
			sayLast(conn, append(binary.BigEndian.AppendUint32([]byte("E"), uint32(4+len(fields))), fields...))
			return
		}
	}
}
