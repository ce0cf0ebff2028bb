package preview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Dial connects to a port of a sandbox, waking it if need be.
type Dial func(ctx context.Context, team, sandboxID string, port int) (net.Conn, error)

// Proxy serves the requests whose Host is a preview's.
type Proxy struct {
	// Router is nil outside a fleet.
	Router *peer.Router

	service   *Service
	dial      Dial
	transport *http.Transport
	log       *slog.Logger
}

type dialKey struct{}

// errNotReached marks a failure that came before the guest's server was asked anything.
var errNotReached = errors.New("reach the sandbox")

// NewProxy returns a Proxy for a service's previews.
func NewProxy(service *Service, dial Dial, log *slog.Logger) *Proxy {
	return &Proxy{service: service, dial: dial, log: log, transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return ctx.Value(dialKey{}).(func() (net.Conn, error))()
		},
		DisableCompression:     true,
		MaxIdleConnsPerHost:    16,
		IdleConnTimeout:        4 * time.Second, // under Node.js's own limit, so that no request meets a close
		MaxResponseHeaderBytes: 256 << 10,
	}}
}

// Mount serves previews, and passes all else to next. No request for a
// preview's origin reaches next.
func (x *Proxy) Mount(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sandboxID, port, ok := x.service.Site.parse(r.Host); ok {
			x.serve(w, r, sandboxID, port)
		} else if origin, _ := peer.Forwarded(r.Context()); origin.Visit {
			x.refuse(w, r, 0, errors.New("another host has forwarded a visit to this name; give all hosts the same --preview-url"))
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (x *Proxy) serve(w http.ResponseWriter, sent *http.Request, sandboxID string, port int) {
	site, r := x.service.Site, sent.Clone(sent.Context())
	origin := site.originOf(sandboxID, port)
	given := site.takeCredentials(r, origin)
	p, token, expiry, err := x.service.admit(r.Context(), sandboxID, port, given.tokens)
	if given.foreign && api.HasCode(err, api.CodeUnauthorized) {
		err = api.Errorf(api.CodeForbidden, "another origin's page cannot use this preview's cookie; it needs a token of its own")
	}
	if err != nil {
		x.refuse(w, r, port, err)
		return
	}
	// The token leaves the address bar before the guest's page is loaded.
	if given.linked != "" && navigates(r) {
		if token == given.linked {
			http.SetCookie(w, site.cookie(r, token, expiry))
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Location", origin+"/"+strings.TrimPrefix(r.URL.RequestURI(), "/"))
		w.WriteHeader(http.StatusSeeOther)
		return
	}

	local := func(body io.ReadCloser) error {
		ctx, cancel := auth.While(r.Context(), expiry, func(ctx context.Context) (time.Time, error) {
			_, _, expiry, err := x.service.admit(ctx, sandboxID, port, given.tokens)
			return expiry, err
		})
		defer cancel()
		r := r.WithContext(ctx)
		r.Body = body
		return x.pass(w, r, p)
	}
	if x.Router == nil {
		err = local(r.Body)
	} else {
		err = x.route(w, sent, p, local)
	}
	if err != nil {
		x.failed(w, r, port, err)
	}
}

// pass has the guest answer a request, for as long as the request's context lasts.
// If the sandbox is unavailable it reads and writes nothing, and returns the reason.
func (x *Proxy) pass(w http.ResponseWriter, r *http.Request, p *store.Preview) (unavailable error) {
	ctx := r.Context()
	defer hangUpAfter(ctx, w)()
	body := duplex(w, r)
	var answer io.Closer = http.NoBody
	defer func() { _ = answer.Close() }() // ReverseProxy leaves open an upgrade that it refuses
	proxy := httputil.ReverseProxy{
		Transport: x.transport,
		Rewrite:   func(r *httputil.ProxyRequest) { x.rewrite(r, p) },
		ModifyResponse: func(resp *http.Response) error {
			answer = resp.Body
			x.modify(resp.Header, p)
			if body.unfinished() && resp.StatusCode != http.StatusSwitchingProtocols {
				resp.Header.Set("Connection", "close")
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if errors.Is(err, errNotReached) && api.HasCode(err, api.CodeUnavailable) {
				unavailable = err
			} else {
				x.failed(w, r, p.Port, err)
			}
		},
		ErrorLog:      slog.NewLogLogger(x.log.Handler(), slog.LevelDebug),
		FlushInterval: -1,
	}
	// A Transport's dial outlives its request, so those of visitors who have left would pile up behind a slow wake.
	dial := func() (net.Conn, error) {
		conn, err := x.dial(ctx, p.TeamID, p.SandboxID, p.Port)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errNotReached, err)
		}
		return conn, nil
	}
	proxy.ServeHTTP(finalOnly{w}, r.WithContext(context.WithValue(ctx, dialKey{}, dial)))
	return unavailable
}

func localhost(p *store.Preview) string { return "localhost:" + strconv.Itoa(p.Port) }

func (x *Proxy) rewrite(r *httputil.ProxyRequest, p *store.Preview) {
	// The URL's host only keeps the connections of previews apart.
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", p.ID, r.In.URL.RawQuery
	r.SetXForwarded()
	if !p.Spec.RewriteHost {
		r.Out.Header.Set("X-Forwarded-Proto", x.service.Site.scheme)
		return
	}
	r.Out.Host = localhost(p)
	r.Out.Header.Del("X-Forwarded-Host")
	r.Out.Header.Del("X-Forwarded-Proto")
	for _, name := range []string{"Origin", "Referer"} {
		rebase(r.Out.Header, name, x.service.Site.origin(p), "http://"+localhost(p))
	}
}

func (x *Proxy) modify(header http.Header, p *store.Preview) {
	x.service.Site.confine(header)
	if !public(p.Spec) {
		header.Add("Cache-Control", "private") // no shared cache may serve it to others
	}
	if p.Spec.RewriteHost {
		rebase(header, "Location", "http://"+localhost(p), x.service.Site.origin(p))
	}
}

// rebase moves the URL in a header from one origin to another.
func rebase(header http.Header, name, from, to string) {
	if rest, ok := strings.CutPrefix(header.Get(name), from); ok && (rest == "" || strings.ContainsAny(rest[:1], "/?#")) {
		header.Set(name, to+rest)
	}
}

// finalOnly drops informational responses, whose headers have not been confined.
type finalOnly struct{ http.ResponseWriter }

func (w finalOnly) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w finalOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// failed answers a request that the guest did not. A visitor may be anyone, so
// the cause goes only to the log.
func (x *Proxy) failed(w http.ResponseWriter, r *http.Request, port int, cause error) {
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
	if r.Context().Err() != nil {
		cause = context.Cause(r.Context())
	}
	known, ok := errors.AsType[*api.Error](cause)
	switch {
	case ok && slices.Contains([]api.Code{api.CodePortClosed, api.CodeUnauthorized, api.CodeForbidden, api.CodeNotFound}, known.Code):
		x.refuse(w, r, port, known)
	case errors.Is(cause, agent.ErrInterrupted):
		x.refuse(w, r, port, api.Errorf(api.CodeUnavailable, "the sandbox was paused or restarted before it answered; reload"))
	case store.IsUnavailable(cause):
		x.refuse(w, r, port, cause)
	case api.HasCode(cause, api.CodeHostFailed):
		x.refuse(w, r, port, api.Errorf(api.CodeHostFailed, "the sandbox's host went away before it answered"))
	case errors.Is(cause, errNotReached):
		x.log.InfoContext(r.Context(), "a preview's sandbox cannot take a request", "host", r.Host, "cause", cause)
		x.refuse(w, r, port, api.Errorf(api.CodeUnavailable, "the sandbox cannot be woken or is too busy; `ingle sandbox resume` says why"))
	default:
		x.log.DebugContext(r.Context(), "a preview's server did not answer", "host", r.Host, "cause", cause)
		x.refuse(w, r, port, api.Errorf(api.CodeGuestFailed, "the server on port %d of the sandbox gave no answer in plain HTTP", port))
	}
}

func (x *Proxy) refuse(w http.ResponseWriter, r *http.Request, port int, err error) {
	refusal, ok := errors.AsType[*api.Error](err)
	if store.IsUnavailable(err) {
		refusal = &api.Error{Code: api.CodeUnavailable, Message: "the appliance cannot reach its database; try again"}
	} else if !ok {
		if r.Context().Err() == nil {
			x.log.ErrorContext(r.Context(), "serve a preview", "host", r.Host, "error", err)
		}
		refusal = &api.Error{Code: api.CodeInternal, Message: "the appliance failed; its log says why"}
	}
	message := refusal.Message
	switch refusal.Code {
	case api.CodeNotFound:
		message = "there is no preview at this address"
	case api.CodePortClosed:
		message = fmt.Sprintf("nothing in the sandbox is listening on port %d; start the server and reload", port)
	case api.CodeUnauthorized:
		w.Header().Set("WWW-Authenticate", api.HeaderPreviewToken)
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, "Ingle: "+message, refusal.Code.Status())
}
