package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"

	"golang.org/x/net/netutil"

	"github.com/ingle-sh/ingle/appliance/internal/preview"
)

// These keep those who need no key from taking the file descriptors that the API needs.
const (
	maxVisitors = 8192
	maxScrapers = 256
)

// PreviewOptions say where previews are served.
type PreviewOptions struct {
	// URL is what browsers use, with a "*" in it.
	URL string
	// Listen is a further address, for previews alone.
	Listen                  string
	TLSCertFile, TLSKeyFile string
}

// socket is a listener, which has TLS on any address but loopback.
type socket struct {
	net.Listener
	secure, previewsOnly bool
}

func (s *socket) port() uint16 { return s.Addr().(*net.TCPAddr).AddrPort().Port() }

func (s *socket) scheme() string {
	if s.secure {
		return "https"
	}
	return "http"
}

func (s *socket) url() string { return s.scheme() + "://" + s.Addr().String() }

// socketContext is an http.Server's BaseContext.
func socketContext(listener net.Listener) context.Context {
	if listener.(*socket).previewsOnly {
		return context.WithValue(context.Background(), previewsOnlyKey{}, true)
	}
	return context.Background()
}

// sockets are the API's, and then that of --preview-listen if there is one.
type sockets struct {
	all  []*socket
	site preview.Site
	// metrics is nil without --metrics-listen, and certificates if no socket has TLS.
	metrics      *socket
	certificates *certificateKeeper
	// fleet is that of --fleet-listen, in a fleet.
	fleet *socket
}

func (s *sockets) bound() []*socket {
	return slices.DeleteFunc(append([]*socket{s.metrics, s.fleet}, s.all...), func(s *socket) bool { return s == nil })
}

func (s *sockets) close() {
	for _, socket := range s.bound() {
		_ = socket.Close() // the server may have
	}
}

func (s *sockets) ports() (ports []uint16) {
	for _, socket := range s.bound() {
		ports = append(ports, socket.port())
	}
	return ports
}

func listen(opts Options, dir dataDir) (_ *sockets, err error) {
	s := &sockets{}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if err := s.open("--listen", opts.Listen, opts.TLSCertFile != ""); err != nil {
		return nil, err
	}
	if opts.Previews.Listen != "" {
		if err := s.open("--preview-listen", opts.Previews.Listen, opts.Previews.TLSCertFile != ""); err != nil {
			return nil, err
		}
		s.all[1].previewsOnly, s.all[1].Listener = true, netutil.LimitListener(s.all[1].Listener, maxVisitors)
	}
	if opts.MetricsListen != "" {
		listener, err := net.Listen("tcp", opts.MetricsListen)
		if err != nil {
			return nil, fmt.Errorf("--metrics-listen: %w", err)
		}
		s.metrics = &socket{Listener: netutil.LimitListener(listener, maxScrapers)}
	}
	if opts.Database.Shared() {
		if err := s.openFleet(opts.Fleet.Listen); err != nil {
			return nil, err
		}
	}
	last, pattern := s.all[len(s.all)-1], opts.Previews.URL
	if pattern == "" {
		pattern = fmt.Sprintf("%s://*.localhost:%d", last.scheme(), last.port())
	}
	if s.site, err = preview.ParseSite(pattern); err != nil {
		return nil, fmt.Errorf("--preview-url %q %w", pattern, err)
	}
	if opts.Previews.TLSCertFile != "" && !last.secure {
		return nil, errors.New("--preview-tls-cert-file would not be used, since --listen is on loopback and has no TLS; add --preview-listen")
	}
	return s, s.addTLS(opts, dir)
}

func (s *sockets) open(flag, address string, hasCertificate bool) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	s.all = append(s.all, &socket{Listener: listener, secure: hasCertificate || !listener.Addr().(*net.TCPAddr).IP.IsLoopback()})
	return nil
}

func (s *sockets) addTLS(opts Options, dir dataDir) (err error) {
	for _, socket := range s.all {
		if !socket.secure {
			continue
		}
		if s.certificates == nil {
			if s.certificates, err = newCertificateKeeper(opts, dir, s.site.Wildcard()); err != nil {
				return err
			}
		}
		socket.Listener = tls.NewListener(socket.Listener, s.certificates.tlsConfig())
	}
	return nil
}
