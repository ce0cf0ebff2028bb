package broker

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

// Proxy is a company's HTTP proxy, through which the broker connects. A nil
// Proxy carries nothing.
type Proxy struct {
	url    *url.URL
	direct []egress.Target
	byName bool
}

// ProxyOptions are the operator's flags for a Proxy.
type ProxyOptions struct {
	// URL is http:// or https://, with an optional user and password.
	URL string
	// Direct are the names, domains and networks that are reached without it.
	Direct []string
	// Resolves has it told names. Otherwise it is told the addresses that the
	// broker has checked.
	Resolves bool
}

// NewProxy returns nil if there is no URL.
func NewProxy(opts ProxyOptions) (*Proxy, error) {
	text := strings.TrimSpace(opts.URL)
	if text == "" {
		if opts.Resolves || len(opts.Direct) > 0 {
			return nil, errors.New("--upstream-proxy-resolves and --upstream-no-proxy need --upstream-proxy")
		}
		return nil, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Trim(u.Path, "/") != "" {
		// Not repeated, since it can hold a password.
		return nil, errors.New("--upstream-proxy is not a URL like http://USER:PASSWORD@HOST:PORT or https://HOST:PORT; percent-encode the password")
	}
	p := &Proxy{url: u, byName: opts.Resolves}
	for _, entry := range opts.Direct {
		// NO_PROXY writes a domain with a leading dot.
		if entry = strings.TrimSpace(entry); strings.HasPrefix(entry, ".") {
			entry = "*" + entry
		}
		t, err := egress.ParseTarget("", entry)
		if err != nil || t.ImpliedPort() != 0 || t.Path != "" {
			return nil, fmt.Errorf("--upstream-no-proxy %q: write a name, *.domain, an address or a CIDR, with no scheme or port", entry)
		}
		p.direct = append(p.direct, t)
	}
	return p, nil
}

// URL returns the proxy's, password and all.
func (p *Proxy) URL() *url.URL { return p.url }

// Carries reports whether host is reached through the proxy. addr is its
// address, if that is known.
func (p *Proxy) Carries(host string, addr netip.Addr) bool {
	return p != nil && !slices.ContainsFunc(p.direct, func(t egress.Target) bool { return t.Host.Matches(host) || t.Network.Contains(addr) })
}

// basic returns the proxy's user and password as a header has them, or "".
func (p *Proxy) basic() string {
	if p.url.User == nil {
		return ""
	}
	password, _ := p.url.User.Password()
	return base64.StdEncoding.EncodeToString([]byte(p.url.User.Username() + ":" + password))
}

// login returns basic if it may be sent within the call itself, where a
// response can quote it.
func (p *Proxy) login(c call) string {
	if p == nil || !p.byName || c.secure {
		return ""
	}
	return p.basic()
}

// hint ends a message about a failure that telling the proxy the name could mend.
func (p *Proxy) hint() string {
	if p == nil || p.byName {
		return ""
	}
	return "; if the upstream proxy must be told names, the operator can set --upstream-proxy-resolves"
}

// leaveToProxy reports whether the proxy is to resolve d. It still refuses a
// name that is out of reach as far as the appliance can tell.
func (b *Broker) leaveToProxy(ctx context.Context, g Grants, d egress.Destination) (bool, *refusal) {
	p := b.cfg.Proxy
	if _, fixed := b.fixedAddress(d); fixed || !p.Carries(d.Host, netip.Addr{}) || !p.byName {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, b.limits.attempt)
	defer cancel()
	addrs, err := b.resolve(ctx, d)
	if err != nil && (!strings.Contains(d.Host, ".") || strings.HasSuffix(d.Host, ".localhost") || strings.HasSuffix(d.Host, ".internal")) {
		return false, refuse(api.CauseAddress, "%s is a local name that the appliance cannot resolve, so its address cannot be checked", d.Host)
	}
	for _, addr := range addrs {
		if !p.Carries(d.Host, addr.Unmap()) {
			return false, nil
		}
		if r := b.checkAddress(g, d.Host, netip.AddrPortFrom(addr.Unmap(), d.Port)); r != nil {
			return false, r
		}
	}
	return true, nil
}

// dialProxy connects to the proxy, which is the operator's choice and so needs no guard.
func (s *Session) dialProxy(ctx context.Context) (net.Conn, error) {
	b := s.broker
	u := b.cfg.Proxy.url
	host, port := u.Hostname(), cmp.Or(u.Port(), u.Scheme)
	if addr, ok := b.cfg.Hosts[strings.ToLower(host)]; ok {
		host = addr.String()
	}
	conn, err := s.fence.dial(ctx, func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, port))
	})
	if err != nil {
		return nil, fmt.Errorf("reach the upstream proxy: %w", err)
	}
	return conn, nil
}

// throughProxy has the proxy connect to a host or an address.
func (s *Session) throughProxy(ctx context.Context, host string, port uint16) (_ net.Conn, err error) {
	p := s.broker.cfg.Proxy
	raw, err := s.dialProxy(ctx)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { hangUp(raw) })
	defer func() {
		if !stop() {
			err = fmt.Errorf("the upstream proxy did not answer: %w", ctx.Err())
		} else if err != nil {
			hangUp(raw)
		}
	}()
	conn := raw
	if p.url.Scheme == "https" {
		conn = tls.Client(raw, &tls.Config{ServerName: p.url.Hostname(), RootCAs: s.broker.cfg.Roots, MinVersion: tls.VersionTLS12})
	}

	target := net.JoinHostPort(host, strconv.Itoa(int(port)))
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{"User-Agent": {"ingle"}}}
	if login := p.basic(); login != "" {
		req.Header.Set("Proxy-Authorization", "Basic "+login)
	}
	if err := req.Write(conn); err != nil {
		return nil, fmt.Errorf("ask the upstream proxy: %w", err)
	}
	from := bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))
	res, err := http.ReadResponse(from, req) //nolint:bodyclose // the body is the tunnel
	switch {
	case err != nil:
		return nil, errors.New("the upstream proxy did not answer with HTTP")
	case res.StatusCode == http.StatusProxyAuthRequired:
		return nil, errProxyLogin
	case res.StatusCode/100 != 2:
		return nil, fmt.Errorf("the upstream proxy answered %d%s", res.StatusCode, p.hint())
	}
	// A server that speaks first may have done so already.
	ahead, _ := from.Peek(from.Buffered())
	return &socket{Conn: conn, ahead: ahead}, nil
}

var errProxyLogin = errors.New("the upstream proxy wants another user or password than those in --upstream-proxy")
