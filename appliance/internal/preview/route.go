package preview

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// headerDeclined tells the host that forwarded a visit that no guest has seen it.
	headerDeclined = "Ingle-Peer-Declined"
	// keptBytes is the most of a visitor's body that can follow a sandbox to another host.
	keptBytes = 64 << 10
)

var errDeclined = api.Errorf(api.CodeUnavailable, "the sandbox's host has declined the visit; its log says why")

// route has the host of a preview's sandbox answer a visit. That host admits it
// again, so r still has its credentials. Nothing has been written if it returns an error.
func (x *Proxy) route(w http.ResponseWriter, r *http.Request, p *store.Preview, local func(io.ReadCloser) error) error {
	ctx := r.Context()
	exchange := &peer.Exchange{
		Origin: peer.Origin{RequestID: inprocess.OriginOf(ctx), Visit: true}, Writer: w, Request: r.WithContext(ctx),
		Inspect: func(resp *http.Response) error {
			if resp.Header.Get(headerDeclined) != "" {
				return errDeclined
			}
			return nil
		},
	}
	exchange.Keep(keptBytes)
	err := x.Router.Follow(exchange,
		func() (*store.Sandbox, error) { return x.service.Store.Sandboxes.Get(ctx, p.TeamID, p.SandboxID) },
		func() error { return local(exchange.Request.Body) })
	if api.HasCode(err, api.CodeUnavailable) {
		w.Header().Set("Retry-After", "1")
		if _, forwarded := peer.Forwarded(ctx); forwarded {
			w.Header().Set(headerDeclined, "true")
		}
	}
	if err == nil || errors.Is(err, errNotReached) {
		return err
	}
	return fmt.Errorf("%w: %w", errNotReached, err)
}
