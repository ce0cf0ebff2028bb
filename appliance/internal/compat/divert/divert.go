// Package divert runs a program whose requests to Superserve's hosts reach an
// appliance instead. It builds for Linux, macOS and Windows.
//
// A client that ignores the proxy must fail rather than reach the vendor. So
// its base URL has a name that never resolves, which keeps it from getting a
// sandbox to send anything about, and the key and the tokens that it holds work
// only through the proxy.
package divert

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/client"
)

const (
	vendorDomain = "superserve.ai"
	ownDomain    = "superserve.invalid"
	controlHost  = "api." + ownDomain
)

// domains are diverted, along with every name below them.
var domains = []string{vendorDomain, ownDomain}

// hostname returns the name in a host or a host and port, in normal form.
func hostname(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.TrimRight(strings.ToLower(host), ".")
}

func isDiverted(host string) bool {
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix("."+hostname(host), "."+domain) })
}

// Proxy is a proxy on loopback for one program and its children.
type Proxy struct {
	// Env is the program's whole environment.
	Env []string

	// password keeps other local users out. Only the environment holds it.
	password  string
	tls       *tls.Config
	appliance *deliverer
	others    *upstream

	dir     string
	life    context.Context
	stop    context.CancelFunc
	servers []*http.Server
	serving sync.WaitGroup
}

// Start starts a proxy for a program that would otherwise have the environment
// environ. The caller closes it.
func Start(cfg client.Config, environ []string) (_ *Proxy, err error) {
	env := parseEnv(environ)
	p := &Proxy{password: rand.Text(), others: newUpstream(env)}
	p.life, p.stop = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close())
		}
	}()
	if p.appliance, err = newDeliverer(cfg); err != nil {
		return nil, err
	}
	ca, leaf, err := newCertificates()
	if err != nil {
		return nil, fmt.Errorf("make the proxy's certificate: %w", err)
	}
	p.tls = &tls.Config{Certificates: []tls.Certificate{leaf}, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}

	proxy, err := p.serve(p, nil)
	if err != nil {
		return nil, err
	}
	direct, err := p.serve(p.appliance, &tls.Config{GetConfigForClient: p.admitDirect, MinVersion: tls.VersionTLS12})
	if err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "ingle-compat-"); err != nil {
		return nil, err
	}
	env.useStandIn(p.appliance.standIn)
	env.useProxy("http://" + proxyUser + ":" + p.password + "@" + proxy.String())
	if err := errors.Join(env.trust(p.dir, ca), env.guardPython(p.dir), env.preloadNode(p.dir, direct.Port, p.password, ca)); err != nil {
		return nil, err
	}
	p.Env = env.list()
	return p, nil
}

// serve listens on a free port of loopback, with TLS unless config is nil.
func (p *Proxy) serve(handler http.Handler, config *tls.Config) (*net.TCPAddr, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	server := newServer(p.life, handler)
	p.servers = append(p.servers, server)
	p.serving.Go(func() { _ = server.Serve(listener) }) // it ends only by Close
	return listener.Addr().(*net.TCPAddr), nil
}

// quiet keeps the program's stderr its own. It learns of each failure from its request.
var quiet = log.New(io.Discard, "", 0)

func newServer(ctx context.Context, handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: quiet, BaseContext: func(net.Listener) context.Context { return ctx }}
}

// Close ends the proxy and its connections, and removes its files.
func (p *Proxy) Close() error {
	p.stop()
	var err error
	for _, server := range p.servers {
		err = errors.Join(err, server.Close())
	}
	p.serving.Wait()
	return errors.Join(err, os.RemoveAll(p.dir))
}
