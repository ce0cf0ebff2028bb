package broker

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"regexp"
)

// protocol is what a connection's first bytes look like.
type protocol int

const (
	protocolUnknown protocol = iota // nobody has looked
	protocolTLS
	protocolHTTP
	protocolOther
)

var requestLine = regexp.MustCompile(`^[A-Z_-]+ (/|\* |https?://|\S+ HTTP/)`)

// sniff names the protocol that starts with first, which is not empty. Where
// the port leaves doubt, it leans towards the protocol that gets checked.
func sniff(first []byte, port uint16) protocol {
	const changeCipherSpec, heartbeat = 20, 24 // the range of TLS record types
	switch b := first[0]; {
	case b >= changeCipherSpec && b <= heartbeat:
		return protocolTLS
	case requestLine.Match(first):
		return protocolHTTP
	case port == 80 && b >= '\t' && b <= '~':
		// Web servers forgive much, and a request can come a byte at a time.
		return protocolHTTP
	default:
		return protocolOther
	}
}

// serverName reads a TLS ClientHello from s, leaves it there to be read again,
// and returns its server name, which is "" if it has none. crypto/tls does the
// parsing and bounds how much is read.
func serverName(s *socket) (string, error) {
	var (
		seen  bytes.Buffer
		hello *tls.ClientHelloInfo
	)
	err := tls.Server(eavesdropper{s, io.TeeReader(s, &seen)}, &tls.Config{
		GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
			hello = h
			return nil, errors.ErrUnsupported
		},
	}).Handshake()
	s.ahead = append(seen.Bytes(), s.ahead...)
	if hello == nil {
		return "", err
	}
	return hello.ServerName, nil
}

// eavesdropper is a connection that reads from elsewhere and never answers.
type eavesdropper struct {
	net.Conn
	from io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.from.Read(p) }
func (eavesdropper) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
