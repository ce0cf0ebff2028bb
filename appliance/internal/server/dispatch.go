package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/inflight"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// keptBytes lets every body but a file's be sent again.
	keptBytes = max(api.MaxJSONBytes, api.MaxStdinBytes)
	// ownerPatience is how long an owner gets for a read that any host could answer.
	ownerPatience = 3 * time.Second
	// headerEndless tells the host that forwarded a call not to wait for it when it stops.
	headerEndless = "Ingle-Peer-Endless"
)

// routed is an authorised call in a fleet, which some host has yet to answer.
type routed struct {
	*server
	route    route
	call     call
	exchange *peer.Exchange
}

// dispatch has the right host answer a call. That host checks the caller again,
// and records the call unless it declines it. A new route below a sandbox goes to
// the sandbox's host unless it is named here.
func (s *server) dispatch(r route, c call) error {
	x := &routed{server: s, route: r, call: c}
	x.exchange = &peer.Exchange{
		Origin: peer.Origin{RequestID: c.entry.caller.RequestID}, Writer: c.Response().Writer, Request: c.Request(), Inspect: x.inspect,
	}
	below, ofSandbox := strings.CutPrefix(r.path, sandboxPath)
	switch {
	case r.path == sandboxesPath && r.method == http.MethodPost:
		return x.onBestHost()
	case r.path == snapshotsPath && r.method == http.MethodPost:
		return x.onHostOfSource()
	case r.path == sandboxPath && r.method == http.MethodGet:
		// Only its host knows how far a create has come.
		return x.preferOwner(func(sb *store.Sandbox) bool { return sb.State == api.SandboxCreating })
	case below == "/network", below == "/egress-suggestions",
		r.readsTrail() && c.ref != "" && c.query.Get("cursor") == "" && c.query.Get("follow") != "true":
		// Its host has entries that are not in the database yet. A follower gets them when they are.
		return x.preferOwner(func(*store.Sandbox) bool { return true })
	case ofSandbox && !strings.HasPrefix(below, "/tokens") && !strings.HasPrefix(below, "/previews"):
		// These routes take no key, and with one net/http would send a call again when its connection breaks.
		c.Request().Header.Del(api.HeaderIdempotencyKey)
		c.Request().Header.Del("X-Idempotency-Key")
		x.exchange.Keep(keptBytes)
		return x.onOwner(c.ref)
	}
	return x.local()
}

// local answers on this host.
func (x *routed) local() error { return x.whileAuthorized(x.route, x.call) }

func (x *routed) forwarded() bool {
	_, forwarded := peer.Forwarded(x.call.ctx)
	return forwarded
}

func (x *routed) find(ref string) (*store.Sandbox, error) {
	return x.Store.Sandboxes.GetFor(x.call.ctx, x.call.team, store.UserOf(x.call.ctx), ref)
}

// onOwner answers on the host of a sandbox.
func (x *routed) onOwner(ref string) error {
	var missing bool
	var late error
	err := x.Router.Follow(x.exchange, func() (*store.Sandbox, error) {
		sb, err := x.find(ref)
		missing = api.HasCode(err, api.CodeNotFound)
		return sb, err
	}, func() error {
		err := x.local()
		if x.call.Response().Committed {
			err, late = nil, err
		}
		return err
	})
	if missing && x.exchange.Rewind() {
		return x.local() // each route has its own way to say so
	}
	return cmp.Or(late, err)
}

// onHostOfSource has a snapshot taken by its sandbox's host.
func (x *routed) onHostOfSource() error {
	var spec api.SnapshotSpec
	made, err := x.readCreate(&spec)
	switch {
	case err != nil:
		return err
	case made:
		return x.local()
	}
	return x.onOwner(spec.Sandbox)
}

// preferOwner answers a read on this host, unless the sandbox's would know more and answers soon.
func (x *routed) preferOwner(knowsMore func(*store.Sandbox) bool) error {
	c := x.call
	if x.forwarded() {
		return x.local()
	}
	sb, err := x.find(c.ref)
	if store.IsUnavailable(err) {
		return err
	}
	if err != nil || sb.HostID == x.Router.ID() || !knowsMore(sb) {
		return x.local()
	}
	if host, err := x.Router.Host(c.ctx, sb.HostID); err == nil && host.Serves() {
		began := time.Now()
		wait, _ := c.wait() // checked already
		x.exchange.Patience = wait + ownerPatience
		x.exchange.Keep(keptBytes)
		if x.Router.To(host, x.exchange) == nil {
			return nil
		}
		if wait > 0 {
			c.query.Set("wait", strconv.Itoa(int(max(wait-time.Since(began), 0).Seconds())))
		}
	}
	return x.local()
}

// declines reports whether an error says that a host did nothing, and that another might do.
func declines(code api.Code) bool { return code == api.CodeUnavailable || code == api.CodeNoCapacity }

// inspect makes the error of a host that declines a call this host's own. Any other answer is final.
func (x *routed) inspect(resp *http.Response) error {
	if resp.StatusCode == api.CodeUnavailable.Status() || resp.StatusCode == api.CodeNoCapacity.Status() {
		text, err := io.ReadAll(resp.Body)
		if err != nil {
			return err
		}
		var body api.ErrorBody
		if json.Unmarshal(text, &body) == nil && body.Error != nil && declines(body.Error.Code) {
			if body.Error.Message == peer.ErrElsewhere.Error() {
				return peer.ErrElsewhere
			}
			return body.Error
		}
		resp.Body = io.NopCloser(bytes.NewReader(text))
	}
	if resp.Header.Get(headerEndless) != "" {
		resp.Header.Del(headerEndless)
		inflight.Release(x.call.ctx)
	}
	// The answer goes round Echo, and so round this host's entry in the audit trail.
	x.call.Response().Status, x.call.Response().Committed = resp.StatusCode, true
	return nil
}

// endless says that a call lasts for as long as its caller likes, so that no host waits for it to stop.
func (c call) endless() {
	inflight.Release(c.ctx)
	if _, forwarded := peer.Forwarded(c.ctx); forwarded {
		c.Response().Header().Set(headerEndless, "true")
	}
}

// retryAfter returns the seconds after which a call that was unavailable is worth repeating.
func retryAfter(err error) string {
	if errors.Is(err, peer.ErrElsewhere) {
		return "1"
	}
	return "5"
}
