package broker

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"

	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
)

// hopHeaders describe one connection and are not forwarded.
var hopHeaders = []string{
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// methodHeaders make many servers act on a method other than the request's.
var methodHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// permit is what the grants say of an allowed request.
type permit struct {
	policyID string
	// used are the secrets whose stand-ins the request presents.
	used []secret.Grant
	// bound are all the secrets for the request's host.
	bound []secret.Grant
}

func (p permit) secretIDs() []string {
	var ids []string
	for _, grant := range p.used {
		ids = append(ids, grant.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// outbound returns the request to send upstream, with its stand-ins still in
// place. Where it goes depends only on the connection, never on the request.
func (x *exchange) outbound(ctx context.Context) (*http.Request, *refusal) {
	c, in := x.conn, x.r
	switch {
	case in.Method == http.MethodConnect:
		return nil, refuse(causeProtocol, "CONNECT is not forwarded; unset the proxy and connect to the host itself")
	case in.Method == "PRI":
		return nil, refuse(causeProtocol, "HTTP/2 without TLS is not forwarded; use HTTP/1.1 or TLS")
	case in.URL.Opaque != "", x.path()[0] != '/' && in.Method != http.MethodOptions:
		return nil, refuse(causeProtocol, "the request's target is not a path; send one that starts with '/'")
	}
	authority, r := x.authority()
	if r != nil {
		return nil, r
	}

	target := &url.URL{
		Scheme: "http", Host: net.JoinHostPort(c.host, strconv.Itoa(int(c.port))),
		Path: in.URL.Path, RawPath: in.URL.RawPath, ForceQuery: in.URL.ForceQuery,
		// HTTP/2 lets a space through, which would split an HTTP/1 request line.
		RawQuery: strings.ReplaceAll(in.URL.RawQuery, " ", "%20"),
	}
	if c.protocol == protocolTLS {
		target.Scheme = "https"
	}
	out := (&http.Request{
		Method: in.Method, URL: target, Host: authority, Header: endToEnd(in.Header),
		ContentLength: in.ContentLength, Trailer: in.Trailer,
		ProtoMajor: 1, ProtoMinor: 1, // or the transport ignores "Expect: 100-continue"
	}).WithContext(ctx)

	if _, ok := out.Header["User-Agent"]; !ok {
		out.Header.Set("User-Agent", "") // or the transport adds its own
	}
	if httpguts.HeaderValuesContainsToken(in.Header["Te"], "trailers") {
		out.Header.Set("Te", "trailers")
	}
	// Any other upgrade is dropped: after h2c, requests would pass unread.
	if isWebSocket(in.Header) {
		out.Header.Set("Connection", "Upgrade")
		out.Header.Set("Upgrade", "websocket")
	}
	return out, nil
}

// authority checks the request's Host against the connection, and returns it
// in normal form.
func (x *exchange) authority() (string, *refusal) {
	c, sent := x.conn, x.r.Host
	if sent == "" {
		sent = c.host // HTTP/1.0 need not name one
	}
	host, port, hasPort := strings.Cut(sent, ":")
	if name, err := egress.NormalHost(host); err != nil || name != c.host || hasPort && port != strconv.Itoa(int(c.port)) {
		return "", refuse(causeHost, "the connection is to port %d of %s, but the request's Host is %.100q; connect to the host that you ask for", c.port, c.host, sent)
	}
	if hasPort {
		return net.JoinHostPort(c.host, port), nil
	}
	return c.host, nil
}

// judge returns what the grants allow a request whose forwarded header is header.
func (x *exchange) judge(g Grants, header http.Header) (permit, *refusal) {
	c := x.conn
	rule, err := g.Rules.MatchRequest(c.host, c.port, x.r.Method, x.path())
	if err != nil {
		return permit{}, refuse(causeRule, "%v", err)
	}
	for _, name := range methodHeaders {
		for _, method := range header[name] {
			if _, err := g.Rules.MatchRequest(c.host, c.port, strings.ToUpper(method), x.path()); err != nil {
				return permit{}, refuse(causeRule, "%s asks for another method: %v", name, err)
			}
		}
	}

	p := permit{policyID: rule.PolicyID, bound: g.secretsFor(c.host)}
	for _, grant := range p.bound {
		if grant.Presented(c.host, header) {
			p.used = append(p.used, grant)
		}
	}
	if len(p.used) > 0 && c.protocol != protocolTLS {
		return permit{}, refuse(causePlainHTTP, "the request carries a secret's stand-in over plain HTTP, where the secret would travel unencrypted; use https://%s", c.host)
	}
	return p, nil
}

// endToEnd returns a copy of header without the fields that belong to one hop.
func endToEnd(header http.Header) http.Header {
	kept := header.Clone()
	for _, line := range header["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			kept.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopHeaders {
		kept.Del(name)
	}
	return kept
}

func isWebSocket(header http.Header) bool {
	return httpguts.HeaderValuesContainsToken(header["Connection"], "upgrade") &&
		strings.EqualFold(header.Get("Upgrade"), "websocket")
}

// requestBody lends a guest's request body to the transport, which can hold it
// for longer than the exchange lasts.
type requestBody struct {
	from     io.Reader
	entry    *entry
	finished atomic.Bool // all of it was read
	closed   atomic.Bool
}

func (b *requestBody) Read(p []byte) (int, error) {
	if b.finished.Load() {
		return 0, io.EOF
	}
	if b.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.from.Read(p)
	b.entry.sent.Add(int64(n))
	if err == io.EOF {
		b.finished.Store(true)
	}
	return n, err
}

// Close leaves the guest's body open: closing that waits for the guest to send the rest.
func (b *requestBody) Close() error {
	b.closed.Store(true)
	return nil
}
