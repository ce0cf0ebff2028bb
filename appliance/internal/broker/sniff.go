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

var (
	requestStart = regexp.MustCompile(`^[A-Z_-]+ (/|\* |https?://|\S+ HTTP/)`)
	requestLine  = regexp.MustCompile(`^[^\n]* HTTP/\d\.\d\r?\n`)
)

// sniff names the protocol that starts with first. On a web port it leans
// towards the protocol that gets checked, and elsewhere away from it, so that
// no other protocol is broken by a likeness.
func sniff(first []byte, port uint16) protocol {
	const changeCipherSpec, heartbeat = 20, 24 // the range of TLS record types
	if len(first) == 0 {
		return protocolOther
	}
	switch b, web := first[0], port == 80 || port == 443; {
	case web && b >= changeCipherSpec && b <= heartbeat, bytes.HasPrefix(first, []byte("\x16\x03")):
		return protocolTLS
	case requestStart.Match(first) && (web || requestLine.Match(first) || !bytes.ContainsRune(first, '\n')):
		return protocolHTTP
	case port == 80 && b >= '\t' && b <= '~':
		// Web servers forgive much, and a request can come a byte at a time.
		return protocolHTTP
	default:
		return protocolOther
	}
}

// clientHello reads a TLS ClientHello from s, and leaves it there to be read
// again. crypto/tls does the parsing and bounds how much is read.
func clientHello(s *socket) (*tls.ClientHelloInfo, error) {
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
		return nil, err
	}
	return hello, nil
}

// eavesdropper is a connection that reads from elsewhere and never answers.
type eavesdropper struct {
	net.Conn
	from io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.from.Read(p) }
func (eavesdropper) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
