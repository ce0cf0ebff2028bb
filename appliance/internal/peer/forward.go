package peer

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"os"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// linger is how long a client that is still sending gets to notice an answer.
const linger = 5 * time.Second

// Exchange is a client's request, which may be offered to several hosts in turn.
type Exchange struct {
	Origin
	Writer http.ResponseWriter
	// Request's Body is replaced by Keep and Rewind.
	Request *http.Request
	// Patience, unless it is zero, is how long a host has to begin its answer.
	Patience time.Duration
	// Inspect sees an answer before the client does, and can withhold it by returning an error.
	Inspect func(*http.Response) error

	body *body
}

// Keep lets the request be made again until more than limit bytes of its body
// have been read. It comes before any is.
func (x *Exchange) Keep(limit int) {
	if x.Request.ContentLength != 0 {
		x.body = &body{source: x.Request.Body, keep: limit}
		x.Rewind()
	}
}

// Rewind starts the request's body again, and reports whether it could.
func (x *Exchange) Rewind() bool {
	if x.body == nil {
		return x.Request.ContentLength == 0
	}
	reader := x.body.rewind()
	if reader != nil {
		x.Request.Body = reader
	}
	return reader != nil
}

// uploading reports whether an HTTP/1 client's connection has some of the body left.
func (x *Exchange) uploading() bool {
	return x.Request.ProtoMajor == 1 && x.body != nil && !errors.Is(x.body.ended(), io.EOF)
}

// Forward has another host answer. Nothing has been written if it returns an
// error: Inspect's, one with ErrUnreached, or that of a broken connection. An
// answer that breaks off aborts the client's, by panicking with http.ErrAbortHandler.
func (n *Network) Forward(to *store.Host, x *Exchange) (failure error) {
	client := http.NewResponseController(x.Writer)
	var answer *http.Response
	proxy := httputil.ReverseProxy{
		Rewrite:   x.rewrite,
		Transport: roundTripper(func(out *http.Request) (*http.Response, error) { return n.ask(to, x, out) }),
		ModifyResponse: func(resp *http.Response) error {
			if err := x.Inspect(resp); err != nil {
				return err
			}
			answer = resp
			for name := range resp.Header {
				x.Writer.Header().Del(name)
			}
			if x.uploading() && resp.StatusCode != http.StatusSwitchingProtocols {
				_ = client.EnableFullDuplex() // every HTTP/1 response can
				resp.Header.Set("Connection", "close")
			}
			return nil
		},
		ErrorHandler:  func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
		ErrorLog:      slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug), // the client sees each failure
		FlushInterval: -1,
	}
	ctx, cancel := context.WithCancel(x.Request.Context())
	defer cancel()
	defer func() {
		if answer != nil && x.uploading() {
			_ = client.SetReadDeadline(time.Now()) // so that no read outlives the handler
		}
	}()
	proxy.ServeHTTP(x.Writer, x.Request.WithContext(ctx))

	switch {
	case answer == nil:
		return x.blame(failure)
	case failure != nil: // an upgrade that could not be passed on
		if answer.Body != nil {
			_ = answer.Body.Close()
		}
		panic(http.ErrAbortHandler)
	case answer.ContentLength >= 0 && x.uploading() && client.Flush() == nil && client.SetReadDeadline(time.Now().Add(linger)) == nil:
		// Closing at once would reset the connection, and the client would see that in place of the answer.
		_, _ = io.Copy(io.Discard, x.Request.Body)
	}
	return nil
}

// blame returns the failure of the client's body, if it had one, in place of what that caused.
func (x *Exchange) blame(failure error) error {
	if x.body != nil {
		if err := x.body.ended(); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
			return api.Invalid("body", "did not arrive whole (%v); send it again", err)
		}
	}
	return failure
}

func (x *Exchange) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	x.mark(r.Out.Header, r.In.RemoteAddr)
	switch {
	case x.Visit:
		// A guest may answer before it reads, which would call the body off.
		r.Out.Header.Del("Expect")
	case x.body != nil && (r.In.ContentLength < 0 || r.In.ContentLength > int64(x.body.keep)):
		// What could not be sent again stays with the client until the host asks for it.
		r.Out.Header.Set("Expect", "100-continue")
	}
}

// ask returns the start of a host's answer.
func (n *Network) ask(to *store.Host, x *Exchange, out *http.Request) (*http.Response, error) {
	// out's own context would pass informational responses on, before it is known which host answers.
	ctx, cancel := context.WithCancel(x.Request.Context())
	context.AfterFunc(out.Context(), cancel)
	if x.Patience > 0 {
		defer time.AfterFunc(x.Patience, cancel).Stop()
	}
	// A Transport reports a broken connection only once its read of the body has returned.
	stop := func() {}
	defer func() { stop() }()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		stop()
		stop = afterClose(got.Conn, func() {
			if x.body != nil && x.body.ended() == nil {
				_ = http.NewResponseController(x.Writer).SetReadDeadline(time.Now()) // it fails if the client has left
			}
		})
	}})
	return n.Do(to, out.WithContext(ctx))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
