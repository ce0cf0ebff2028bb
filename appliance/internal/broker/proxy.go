package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
)

// proxy checks one request, forwards it, and streams the response back.
func (c *connection) proxy(x *exchange) *refusal {
	s := c.session
	ctx, cancel := context.WithCancelCause(x.r.Context())
	defer cancel(nil)
	out, r := x.outbound(ctx)
	if r != nil {
		return r
	}
	p, release, r := x.authorize(out.Header.Clone(), cancel)
	if r != nil {
		return r
	}
	defer release()
	if !s.requests.TryAcquire(1) {
		return refuse(causeLimit, "the sandbox has %d requests in progress, which is the limit; wait for some to end", s.broker.limits.requests)
	}
	defer s.requests.Release(1)

	var redact *redactor
	if len(p.used) > 0 {
		for _, grant := range p.used {
			grant.Swap(c.host, out.Header)
		}
		redact = newRedactor(append(p.used, p.bound...))
		askForPlainResponse(out.Header)
		// A careless server sends a body after HEAD, and net/http logs stray
		// bytes that it finds on a connection kept alive.
		out.Close = out.Method == http.MethodHead
	}
	x.entry.set(func(e *api.NetworkEvent) { e.PolicyID, e.SecretIDs = p.policyID, p.secretIDs() })

	r = x.forward(out, redact)
	if r != nil && x.r.Context().Err() != nil {
		// The guest left or the session closed; the upstream is not at fault.
		x.aborted, r = true, nil
	}
	return cutOr(ctx, r)
}

// authorize judges the request, and cancels it if an update would refuse it or
// takes away a secret that it uses. A secret's new value does not cancel it.
func (x *exchange) authorize(header http.Header, cancel context.CancelCauseFunc) (_ permit, release func(), _ *refusal) {
	var first *permit
	release, r := x.conn.session.hold(func(g Grants) *refusal {
		p, r := x.judge(g, header)
		if r != nil {
			return r
		}
		if first == nil {
			first = &p
		}
		for _, id := range first.secretIDs() {
			if !slices.Contains(p.secretIDs(), id) {
				return refuse(causeRule, "secret %s is no longer bound for %s", id, x.conn.host)
			}
		}
		return nil
	}, func(r *refusal) { cancel(r) })
	if r != nil {
		return permit{}, nil, r
	}
	return *first, release, nil
}

// forward sends out and relays the response, through redact unless that is nil.
func (x *exchange) forward(out *http.Request, redact *redactor) *refusal {
	if out.ContentLength != 0 {
		// This fails only on HTTP/2, which is full duplex already.
		_ = http.NewResponseController(x.w).EnableFullDuplex()
		x.body = &requestBody{from: x.r.Body, entry: x.entry}
		defer x.body.Close()
		out.Body = x.body
	}
	res, err := x.conn.session.transport.RoundTrip(out)
	if err != nil {
		if _, ok := errors.AsType[*refusal](err); ok || isUntrusted(err) {
			x.entry.set(func(e *api.NetworkEvent) { e.SecretIDs = nil }) // nothing was sent
		}
		return x.upstreamFailure(err)
	}
	defer res.Body.Close()
	res.Header.Del(HeaderRefusal)
	if res.StatusCode == http.StatusSwitchingProtocols {
		return x.upgrade(out, res, redact)
	}
	if res.StatusCode < http.StatusOK {
		return refuse(causeUpstream, "%s answered with status %d, which is not valid", x.conn.host, res.StatusCode)
	}
	return x.relay(res, redact)
}

func (x *exchange) relay(res *http.Response, redact *redactor) *refusal {
	header, body := endToEnd(res.Header), io.Reader(res.Body)
	empty := res.ContentLength == 0 || x.r.Method == http.MethodHead ||
		res.StatusCode == http.StatusNoContent || res.StatusCode == http.StatusNotModified
	if redact != nil {
		redact.header(header)
		header.Del("Accept-Ranges")
		if !empty {
			plain, err := plainBody(res)
			if err != nil {
				return refuse(causeUpstream, "the response from %s is withheld, since it could hide an echo of the secret: %v", x.conn.host, err)
			}
			body = redact.reader(plain)
			header.Del("Content-Encoding")
			header.Del("Content-Length")
		}
	}
	if len(res.Trailer) > 0 {
		header.Del("Content-Length") // HTTP/1 carries trailers only after a chunked body
	}
	if _, ok := header["Content-Type"]; !ok {
		header["Content-Type"] = nil // or the server guesses one
	}
	maps.Copy(x.w.Header(), header)
	x.start(res.StatusCode)
	x.w.WriteHeader(res.StatusCode)

	// gRPC reports an error as a header that ends the stream, so the header
	// of an empty response must not be flushed apart from its end.
	if empty && len(res.Trailer) == 0 {
		return nil
	}
	if r := x.stream(body); r != nil || x.aborted {
		return r
	}
	if redact != nil {
		redact.header(res.Trailer)
	}
	for name, values := range res.Trailer {
		x.w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}

// stream sends the guest each part of body as soon as it arrives.
func (x *exchange) stream(body io.Reader) *refusal {
	control := http.NewResponseController(x.w)
	buf := make([]byte, 32<<10)
	for {
		if control.Flush() != nil {
			x.aborted = true
			break
		}
		n, err := body.Read(buf)
		if n > 0 {
			if _, err := x.w.Write(buf[:n]); err != nil {
				x.aborted = true
				break
			}
			x.entry.received.Add(int64(n))
		}
		if err == io.EOF {
			break
		}
		if err != nil {
			return x.upstreamFailure(err)
		}
	}
	return nil
}

// upstreamFailure describes an error from the transport. Its text is not
// passed on unless its type is known: it can quote what the upstream sent,
// which can hold a secret or a query string.
func (x *exchange) upstreamFailure(err error) *refusal {
	host := x.conn.host
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if isUntrusted(err) {
		return refuse(causeUpstream, "the certificate of %s is not trusted (%v); if a company CA issued it, the operator can add that with --upstream-ca-file", host, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return refuse(causeUpstream, "port %d of %s does not speak TLS", x.conn.port, host)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return refuse(causeUpstream, "the connection to %s failed: %v", host, op.Err)
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return refuse(causeUpstream, "%s did not answer in time", host)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return refuse(causeUpstream, "%s closed the connection before its response was complete", host)
	}
	return refuse(causeUpstream, "%s did not send a complete and valid HTTP response", host)
}

func isUntrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}
