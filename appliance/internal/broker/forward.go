package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/redact"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
)

// proxy checks one request, forwards it, and streams the response back.
func (x *exchange) proxy() *refusal {
	if r := x.checkForm(); r != nil {
		return r
	}
	grants := x.conn.session.currentGrants()
	routed, r := grants.route(x.call)
	if r != nil {
		return r
	}
	x.setCall(grants.normalised(routed))

	wanted, stop := x.wanted()
	defer stop()
	ctx, cancel := context.WithCancelCause(wanted)
	defer cancel(nil)
	p, release, r := x.authorize(cancel)
	if r != nil {
		return r
	}
	defer release()
	x.entry.set(func(e *api.NetworkEvent) { e.Decision = p.Decision })

	out := x.outbound(ctx)
	if x.body != nil {
		defer x.body.Close()
	}
	r = x.send(out, p)
	if r != nil && wanted.Err() != nil {
		// The guest left or the session closed; the upstream is not at fault.
		x.aborted, r = true, nil
	}
	if r = cutOr(ctx, r); r != nil {
		return r.about(p.secretIDs()...)
	}
	return nil
}

// wanted returns a context that ends when the guest no longer waits for the
// response. Tools such as nc end their side of a plain connection and still
// wait, which looks the same as leaving.
func (x *exchange) wanted() (context.Context, context.CancelFunc) {
	if x.conn.protocol == protocolTLS || x.r.ProtoMajor != 1 {
		return context.WithCancel(x.r.Context())
	}
	s := x.conn.session
	ctx, cancel := context.WithCancel(s.ctx)
	stop := context.AfterFunc(x.r.Context(), func() { time.AfterFunc(s.broker.limits.farewell, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// authorize judges the call, and cancels it if an update would refuse it or
// takes away a secret that it uses. A secret's new value does not cancel it.
func (x *exchange) authorize(cancel context.CancelCauseFunc) (_ permit, release func(), _ *refusal) {
	var first *permit
	release, r := x.conn.session.hold(func(g Grants) *refusal {
		p, r := g.judge(x.call)
		if first == nil {
			first = &p
		}
		for _, grant := range first.used {
			if !p.uses(grant.ID) && (r == nil || r.Cause == api.CauseSecret && len(r.secretIDs) == 0) {
				return refuse(api.CauseSecret, "secret %s is no longer bound for %s", grant.Name, x.call.Host)
			}
		}
		return r
	}, func(r *refusal) { cancel(r) })
	if r != nil {
		return permit{}, nil, r
	}
	return *first, release, nil
}

// send forwards a permitted request, once there is room for what signing it holds.
func (x *exchange) send(out *http.Request, p permit) *refusal {
	for _, grant := range p.used {
		if held := min(grant.Holds(x.call.Call, out.ContentLength), maxHeldBytes); held > 0 {
			room := x.conn.session.held
			if room.Acquire(out.Context(), held) != nil {
				return refuse(api.CauseLimit, "the request ended while it waited for others to be signed")
			}
			defer room.Release(held)
			break
		}
	}
	redactor, r := x.prepare(out, p)
	if r != nil {
		return r
	}
	return x.forward(out, redactor)
}

// prepare puts the secrets into out. It returns the redactor for the response,
// or nil if the host has no secret. Every response of such a host is redacted,
// since one request can fetch what another left there.
func (x *exchange) prepare(out *http.Request, p permit) (*redact.Redactor, *refusal) {
	if p.Inspect || len(p.used) > 0 {
		maps.DeleteFunc(out.Header, func(name string, _ []string) bool { return slices.Contains(pathHeaders, secret.FoldHeader(name)) })
	}
	var echoes []redact.Echo
	if login := x.conn.session.broker.cfg.Proxy.login(x.call); login != "" {
		echoes = append(echoes, redact.Echo{Text: login, StandIn: "redacted"})
	} else if len(p.bound) == 0 {
		return nil, nil
	}
	opts := redact.Options{SpareObjects: len(echoes) == 0}
	for _, grant := range slices.Concat(p.used, p.bound) {
		echoes = append(echoes, grant.Echoes(x.call.Call)...)
		opts.SpareObjects = opts.SpareObjects && grant.Signs(x.call.Destination)
	}
	redactor := x.conn.redactors.New(echoes, opts)
	redactor.Request(out)
	for _, grant := range p.used {
		if err := grant.Apply(x.call.Call, out); err != nil {
			return nil, refuse(api.CauseSecret, "%v", err)
		}
	}
	// A careless server sends a body after HEAD, and net/http logs stray bytes
	// that it finds on a connection kept alive.
	out.Close = out.Method == http.MethodHead && len(p.used) > 0 && !opts.SpareObjects
	x.entry.set(func(e *api.NetworkEvent) { e.SecretIDs = p.secretIDs() })
	return redactor, nil
}

// forward sends out and relays the response, through redactor unless that is nil.
func (x *exchange) forward(out *http.Request, redactor *redact.Redactor) *refusal {
	var connected atomic.Bool
	out = out.WithContext(httptrace.WithClientTrace(out.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		connected.Store(true)
		conn := info.Conn
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn()
		}
		if up, ok := conn.(*upstream); ok {
			x.entry.reached(up)
		}
	}}))
	lowerMetadata(out.Header)
	body := &watchedBody{ReadCloser: out.Body}
	if out.Body != nil && out.Body != http.NoBody {
		out.Body = body
	}
	asked := time.Now()
	res, err := x.roundTrip(out)
	if failure := body.failure.Load(); err != nil && failure != nil && !errors.Is(*failure, http.ErrBodyReadAfterClose) {
		return refuse(api.CauseProtocol, "the request could not be passed on: %v", *failure)
	}
	if err != nil {
		if !connected.Load() {
			x.entry.set(func(e *api.NetworkEvent) { e.SecretIDs = nil }) // nothing was sent
		}
		return x.upstreamFailure(err)
	}
	x.entry.answered(asked)
	defer func() { hangUp(res.Body) }()
	if res.StatusCode < http.StatusOK && res.StatusCode != http.StatusSwitchingProtocols {
		return refuse(api.CauseUpstream, "%s answered with status %d, which is not valid", x.call.Host, res.StatusCode)
	}
	res.Header.Del(HeaderRefusal)
	if redactor != nil {
		if err := redactor.Response(res); err != nil {
			return refuse(api.CauseUpstream, "the response from %s is withheld, since it could hide an echo of a secret: %v", x.call.Host, err)
		}
	}
	if res.StatusCode == http.StatusSwitchingProtocols {
		return x.upgrade(out, res, redactor)
	}
	return x.relay(res)
}

func (x *exchange) relay(res *http.Response) *refusal {
	header := endToEnd(res.Header)
	if len(res.Trailer) > 0 {
		header.Del("Content-Length") // HTTP/1 carries trailers only after a chunked body
	}
	if _, ok := header["Content-Type"]; !ok {
		header["Content-Type"] = nil // or the server guesses one
	}
	if x.call.named != "" {
		x.keepInternal(header)
	}
	lowerMetadata(header)
	maps.Copy(x.w.Header(), header)
	x.start(res.StatusCode)
	x.w.WriteHeader(res.StatusCode)

	// gRPC reports an error as a header that ends the stream, so the header
	// of an empty response must not be flushed apart from its end.
	empty := res.ContentLength == 0 || x.r.Method == http.MethodHead ||
		res.StatusCode == http.StatusNoContent || res.StatusCode == http.StatusNotModified
	if empty && len(res.Trailer) == 0 {
		return nil
	}
	if r := x.stream(res); r != nil || x.aborted {
		return r
	}
	for name, values := range res.Trailer {
		x.w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}

const partBytes = 32 << 10

var parts = sync.Pool{New: func() any { return new([partBytes]byte) }}

// stream sends the guest each part of a response as soon as it arrives. The
// header of a short one goes with its first part, unless the request is a
// stream, whose sender may be waiting for the header.
func (x *exchange) stream(res *http.Response) *refusal {
	control := http.NewResponseController(x.w)
	part := parts.Get().(*[partBytes]byte)
	defer parts.Put(part)
	buf, short := part[:], res.ContentLength > 0 && res.ContentLength <= partBytes && x.r.ContentLength >= 0
	// The last part is flushed too, so that a guest that does not read it still
	// has the request counted against it.
	for ended := false; ; short = false {
		if x.aborted = !short && control.Flush() != nil; x.aborted || ended {
			break
		}
		n, err := res.Body.Read(buf)
		if n > 0 {
			if _, err := x.w.Write(buf[:n]); err != nil {
				x.aborted = true
				break
			}
			x.entry.received.Add(int64(n))
		}
		if ended = err == io.EOF; err != nil && !ended {
			_ = control.Flush() // a guest that saw no header might send the request again
			return x.upstreamFailure(err)
		}
	}
	return nil
}

// upstreamFailure describes an error from the transport. Its text is not
// passed on unless its type is known: it can quote what the upstream sent,
// which can hold a secret or a query string.
func (x *exchange) upstreamFailure(err error) *refusal {
	host := x.call.Host
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return refuse(api.CauseUpstream, "the certificate of %s is not trusted (%v); if a company CA issued it, the operator can add that with --upstream-ca-file", host, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return refuse(api.CauseUpstream, "port %d of %s does not speak TLS", x.call.Port, host)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return refuse(api.CauseUpstream, "the connection to %s failed: %v", host, op.Err)
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return refuse(api.CauseUpstream, "%s did not answer in time", host)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return refuse(api.CauseUpstream, "%s closed the connection before its response was complete", host)
	}
	return refuse(api.CauseUpstream, "%s did not send a complete and valid HTTP response", host)
}
