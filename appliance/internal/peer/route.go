package peer

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// maxMoves is how often one request follows its sandbox to another host.
const maxMoves = 3

// ErrElsewhere says that a sandbox has left the host that was asked, which did nothing.
var ErrElsewhere = api.Errorf(api.CodeUnavailable, "the sandbox has just moved to another host; try again")

// Router takes clients' requests to the hosts that have their sandboxes.
type Router struct {
	*Network
	// Host returns a host, even a removed one.
	Host func(ctx context.Context, id string) (*store.Host, error)
	Log  *slog.Logger
}

// Follow has a request answered by the host of the sandbox that find returns,
// which is by local if that is this one. An error with api.CodeUnavailable, from
// local or from Inspect, must mean that nothing was done or written: the request
// is then made again if the sandbox has moved. One that was forwarded goes no further.
func (rt *Router) Follow(x *Exchange, find func() (*store.Sandbox, error), local func() error) error {
	_, forwarded := Forwarded(x.Request.Context())
	var tried string
	var refusal error
	for range maxMoves + 1 {
		sb, err := find()
		switch {
		case err != nil:
			return err
		case sb.HostID == tried && !errors.Is(refusal, ErrElsewhere): // it may have moved and come back
			return refusal
		case refusal != nil && !x.Rewind(), forwarded && sb.HostID != rt.id:
			return ErrElsewhere
		case sb.HostID == rt.id:
			refusal = local()
		default:
			refusal = rt.toOwner(x, sb)
		}
		if tried = sb.HostID; !api.HasCode(refusal, api.CodeUnavailable) {
			return refusal
		}
	}
	return refusal
}

func (rt *Router) toOwner(x *Exchange, sb *store.Sandbox) error {
	host, err := rt.Host(x.Request.Context(), sb.HostID)
	if err != nil {
		return err
	}
	var why string
	switch {
	case host.Serves():
		return rt.To(host, x)
	case host.Removed:
		why = "has been removed; the sandbox is about to go back to its newest upload on another host, or to fail if it has none"
	case host.Live:
		why = "is stopped or starting; try again once its appliance has started"
	case sb.Controls.Failover || sb.Uploaded:
		why = "is lost; the sandbox moves to another host as soon as one can take it from the bucket; try again"
	default:
		why = "is lost; the sandbox stays there until the host returns, or an operator gives it up with `ingle host remove`"
	}
	return api.Errorf(api.CodeUnavailable, "the sandbox's host, %s, %s", host.Name, why)
}

// To is Forward with errors for a client. Only after api.CodeHostFailed may the host have acted.
func (rt *Router) To(host *store.Host, x *Exchange) error {
	err, ctx := rt.Forward(host, x), x.Request.Context()
	if _, explained := errors.AsType[*api.Error](err); explained || err == nil {
		return err
	}
	if ctx.Err() == nil {
		rt.Log.WarnContext(ctx, "a forwarded request got no answer", "cause", err)
	}
	if method := x.Request.Method; errors.Is(err, ErrUnreached) || method == http.MethodGet && !x.Visit {
		return api.Errorf(api.CodeUnavailable, "host %s does not answer; try again, and see `ingle host list` if this lasts", host.Name)
	}
	return api.Errorf(api.CodeHostFailed,
		"the connection to host %s broke after the request was sent, so it may have been carried out; check before you repeat it", host.Name)
}

// Offer reports whether another host has answered a request that this one could
// answer too. It is false only if nothing was done. The body must not wait for the client.
func (rt *Router) Offer(hostID string, w http.ResponseWriter, r *http.Request) bool {
	if _, forwarded := Forwarded(r.Context()); forwarded || hostID == rt.id {
		return false
	}
	host, err := rt.Host(r.Context(), hostID)
	if err != nil || !host.Serves() {
		return false
	}
	err = rt.To(host, &Exchange{Origin: Origin{RequestID: w.Header().Get(api.HeaderRequestID)}, Writer: w, Request: r, Inspect: func(resp *http.Response) error {
		if resp.StatusCode == api.CodeUnavailable.Status() {
			return api.Errorf(api.CodeUnavailable, "host %s is stopping", host.Name)
		}
		return nil
	}})
	if api.HasCode(err, api.CodeHostFailed) {
		panic(http.ErrAbortHandler)
	}
	return err == nil
}
