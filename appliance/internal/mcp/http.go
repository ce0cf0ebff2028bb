package mcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bearer"
	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
	"github.com/ingle-sh/ingle/guest/earlyreply"
)

const (
	route         = "/mcp"
	maxBodyBytes  = 4 << 20
	headerSession = "Mcp-Session-Id"
)

// Hosts are those of a fleet. A session's requests go to the one that began it,
// so that a cancellation finds the request that it names.
type Hosts interface {
	// ID is this host's.
	ID() string
	// Offer reports whether another host has answered a request. If not, nothing was done.
	Offer(hostID string, w http.ResponseWriter, r *http.Request) bool
}

// Mount serves /mcp, and passes all else to next. hosts is nil outside a fleet.
func Mount(next http.Handler, connect inprocess.Connect, hosts Hosts, version string, log *slog.Logger) http.Handler {
	team := sync.OnceValue(func() *sdk.Server { return newServer(version, false, log) })
	confined := sync.OnceValue(func() *sdk.Server { return newServer(version, true, log) })
	e := &endpoint{connect: connect, hosts: hosts, log: log}
	e.protocol = sdk.NewStreamableHTTPHandler(func(r *http.Request) *sdk.Server {
		if callerOf(r.Context()).sandbox != "" {
			return confined()
		}
		return team()
	}, &sdk.StreamableHTTPOptions{
		Stateless: true, MaxRequestBodyBytes: maxBodyBytes,
		// It would refuse all that a reverse proxy on this host sends. A page
		// that rebinds a name to the appliance has no key to send.
		DisableLocalhostProtection: true,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != route {
			next.ServeHTTP(w, r)
		} else if err := e.serve(w, r); err != nil {
			e.refuse(w, r, err)
		}
	})
}

// endpoint guards the SDK's handler.
type endpoint struct {
	connect  inprocess.Connect
	hosts    Hosts
	log      *slog.Logger
	protocol http.Handler
	origins  http.CrossOriginProtection
	// underWay maps a requestKey to its *context.CancelFunc.
	underWay sync.Map
}

// serve returns an error only if it has not answered.
func (e *endpoint) serve(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Accel-Buffering", "no")
	if e.origins.Check(r) != nil {
		return api.Errorf(api.CodeForbidden, "a web page of another origin cannot use %s; connect from a program", route)
	}
	key := bearer.Of(r)
	if key == "" {
		return api.Errorf(api.CodeUnauthorized, "send an API key or a sandbox's token in the header Authorization: Bearer KEY")
	}
	c, err := e.connect(r, key)
	if err != nil {
		return err
	}
	who, err := c.Caller(r.Context())
	if err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	switch {
	case err != nil:
		return api.Invalid("body", "was cut short; send it again")
	case len(body) > maxBodyBytes:
		return &api.Error{Code: api.CodeTooLarge, Field: "body", Message: fmt.Sprintf("is over the limit of %d bytes; send less", maxBodyBytes)}
	}

	if _, home, _ := strings.Cut(r.Header.Get(headerSession), "."); e.hosts != nil && api.IsID(home) {
		offered := r.WithContext(r.Context())
		offered.Body, offered.ContentLength, offered.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		if e.hosts.Offer(home, w, offered) {
			return nil
		}
	}

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer e.track(w, requestKey{credential: key, session: r.Header.Get(headerSession)}, body, cancel)()
	r = r.WithContext(withCaller(ctx, who.SandboxID, always(c)))
	r.Body = io.NopCloser(bytes.NewReader(body))
	e.protocol.ServeHTTP(w, r)
	return nil
}

// requestKey tells one client's request from all others.
type requestKey struct{ credential, session, id string }

// track lets a client cancel a request by a notification, until done is called.
//
// The notification comes in a POST of its own, which a stateless server does
// not relate to the request. Clients that share a key also number their requests
// alike, so each is given a session ID. That is only a label: any host takes any.
func (e *endpoint) track(w http.ResponseWriter, key requestKey, body []byte, cancel context.CancelFunc) (done func()) {
	var message struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
		Params struct {
			RequestID json.RawMessage `json:"requestId"`
		} `json:"params"`
	}
	_ = json.Unmarshal(body, &message) // the SDK answers what is malformed
	switch {
	case message.Method == "initialize" && e.hosts != nil:
		w.Header().Set(headerSession, rand.Text()+"."+e.hosts.ID())
	case message.Method == "initialize":
		w.Header().Set(headerSession, rand.Text())
	case key.session == "":
	case message.Method == "notifications/cancelled":
		key.id = string(message.Params.RequestID)
		if cancel, found := e.underWay.Load(key); found {
			(*cancel.(*context.CancelFunc))()
		}
	case message.ID != nil:
		key.id = string(message.ID)
		e.underWay.Store(key, &cancel)
		return func() { e.underWay.CompareAndDelete(key, &cancel) }
	}
	return func() {}
}

// refuse answers as the API does.
func (e *endpoint) refuse(w http.ResponseWriter, r *http.Request, err error) {
	reported, ok := errors.AsType[*api.Error](err)
	if !ok {
		if r.Context().Err() == nil {
			e.log.ErrorContext(r.Context(), "MCP request failed", "error", err)
		}
		reported = &api.Error{Code: api.CodeUnavailable, Message: "the key could not be checked; try again"}
	}
	if reported.Code == api.CodeUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	earlyreply.Send(w, r, reported.Code.Status(), []byte(encode(api.ErrorBody{Error: reported})+"\n"))
}
