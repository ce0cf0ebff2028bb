package broker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
)

// hopHeaders describe one connection and are not forwarded.
var hopHeaders = []string{
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// maxPathLength is well above what servers take, and bounds the work of matching.
const maxPathLength = 16 << 10

// pathHeaders make some servers act on a path other than the request's.
var pathHeaders = []string{"X-Original-Url", "X-Rewrite-Url"}

// metadataPrefixes start the headers whose names are a user's own keys.
var metadataPrefixes = []string{"X-Amz-Meta-", "X-Goog-Meta-", "X-Ms-Meta-"}

// received returns the call as the guest made it. Where it goes depends only on
// the connection, never on the request.
func (x *exchange) received() call {
	return call{secure: x.conn.protocol == protocolTLS, Call: secret.Call{
		Destination: x.conn.dest, Method: x.r.Method, Path: pathOf(x.r.URL), Header: endToEnd(x.r.Header),
		// HTTP/2 lets a space through, which would split an HTTP/1 request line.
		Query: strings.ReplaceAll(x.r.URL.RawQuery, " ", "%20"),
	}}
}

// pathOf returns a path as it was sent, with only the bytes escaped that must be.
// EscapedPath would undo the escapes that were there, and so change its segments.
func pathOf(u *url.URL) string {
	if u.RawPath == "" {
		return cmp.Or(u.EscapedPath(), "/")
	}
	var path strings.Builder
	for _, b := range []byte(u.RawPath) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"#<>?\\^`{|}", b) >= 0 {
			fmt.Fprintf(&path, "%%%02X", b)
		} else {
			path.WriteByte(b)
		}
	}
	return path.String()
}

// checkForm refuses a request that is not for a path on the connection's own host.
func (x *exchange) checkForm() *refusal {
	in, d := x.r, x.conn.dest
	host, port, hasPort := strings.Cut(cmp.Or(in.Host, d.Host), ":") // HTTP/1.0 need not name one
	switch {
	case in.Method == http.MethodConnect:
		return refuse(api.CauseProtocol, "CONNECT is not forwarded; unset the proxy and connect to the host itself")
	case in.Method == "PRI", in.URL.Opaque != "", x.call.Path[0] != '/' && in.Method != http.MethodOptions:
		return refuse(api.CauseProtocol, "the request's target is not a path; send one that starts with '/'")
	case len(x.call.Path) > maxPathLength:
		return refuse(api.CauseProtocol, "the path is over the limit of %d KiB", maxPathLength>>10)
	case in.Method == http.MethodTrace && x.conn.session.broker.cfg.Proxy.login(x.call) != "":
		return refuse(api.CauseProtocol, "TRACE is not sent through the upstream proxy")
	case !d.Is(host), hasPort && port != strconv.Itoa(int(d.Port)):
		return refuse(api.CauseHost, "the connection is to port %d of %s, but the request's Host is %.100q; connect to the host that you ask for", d.Port, d.Host, in.Host)
	}
	return nil
}

// outbound returns the request to send upstream, with its stand-ins still in place.
func (x *exchange) outbound(ctx context.Context) *http.Request {
	c, in := x.call, x.r
	target := &url.URL{
		Scheme: "http", Host: net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))),
		RawPath: c.Path, RawQuery: c.Query, ForceQuery: in.URL.ForceQuery,
	}
	target.Path, _ = url.PathUnescape(c.Path) // it came from pathOf
	if c.secure {
		target.Scheme = "https"
	}
	out := (&http.Request{
		Method: in.Method, URL: target, Host: c.Host, Header: c.Header.Clone(),
		ContentLength: in.ContentLength, Trailer: in.Trailer,
		ProtoMajor: 1, ProtoMinor: 1, // or the transport ignores "Expect: 100-continue"
	}).WithContext(ctx)
	if c.named != "" {
		out.Host = authority(c.Destination)
	} else if strings.Contains(in.Host, ":") {
		out.Host = target.Host
	}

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
	if out.ContentLength != 0 {
		// This fails only on HTTP/2, which is full duplex already.
		_ = http.NewResponseController(x.w).EnableFullDuplex()
		x.body = &requestBody{from: in.Body, entry: x.entry}
		out.Body = x.body
	}
	return out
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

// lowerMetadata writes the names of an object's metadata in lower case, as S3
// does. net/http capitalises every name, and SDKs give these to their callers
// as they arrive. Afterwards header.Get does not find them.
func lowerMetadata(header http.Header) {
	for name, values := range header {
		if slices.ContainsFunc(metadataPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			delete(header, name)
			header[strings.ToLower(name)] = values
		}
	}
}

func isWebSocket(header http.Header) bool {
	return httpguts.HeaderValuesContainsToken(header["Connection"], "upgrade") &&
		strings.EqualFold(header.Get("Upgrade"), "websocket")
}
