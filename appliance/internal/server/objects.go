package server

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"net/http"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// The handlers that every kind of named object shares.

// show describes the object that a ref names.
type show[V any] func(c call, ref string) (V, error)

func shown[V any](get func(context.Context, string, string) (V, error)) show[V] {
	return func(c call, ref string) (V, error) { return get(c.ctx, c.team, ref) }
}

// settled is a show that honours the wait parameter. It follows the object by
// its ID, in case its name changes meanwhile.
func settled[V any](c call, ref string, get show[V], id func(V) string, wait func(context.Context, string)) (V, error) {
	object, err := get(c, ref)
	patience, _ := c.wait() // checked before any handler runs
	if err != nil || patience == 0 {
		return object, err
	}
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	wait(ctx, id(object))
	return get(c, id(object))
}

func get[V any](describe show[V]) func(call) error {
	return func(c call) error { return c.reply(describe(c, c.ref)) }
}

func act[V any](do func(context.Context, string, string) (V, error)) func(call) error {
	return get(shown(do))
}

func list[V any](find func(context.Context, string, store.Page) (api.Page[V], error)) func(call) error {
	return func(c call) error {
		page, err := c.page()
		if err != nil {
			return err
		}
		return c.reply(find(c.ctx, c.team, page))
	}
}

// withBody handles a request with a JSON body.
func withBody[B, V any](handle func(call, B) (V, error)) func(call) error {
	return func(c call) error {
		var body B
		if err := c.decode(&body); err != nil {
			return err
		}
		return c.reply(handle(c, body))
	}
}

func update[U, V any](apply func(context.Context, string, string, U) (V, error)) func(call) error {
	return withBody(func(c call, change U) (V, error) { return apply(c.ctx, c.team, c.ref, change) })
}

func remove(del func(context.Context, string, string) error) func(call) error {
	return func(c call) error { return c.done(del(c.ctx, c.team, c.ref)) }
}

func create[S, V any](s *server, insert func(context.Context, store.Caller, S, store.Claim) (string, error), describe show[V]) func(call) error {
	return func(c call) error {
		var spec S
		if err := c.decode(&spec); err != nil {
			return err
		}
		id, err := s.once(c, spec, func(claim store.Claim) (string, error) { return insert(c.ctx, c.caller, spec, claim) })
		if err != nil {
			return err
		}
		c.entry.Target = id
		var object V
		if err = s.checkStillReached(c, id); err == nil {
			object, err = describe(c, id)
		}
		if api.HasCode(err, api.CodeNotFound) {
			return api.Errorf(api.CodeConflict, "what this request created has since been deleted or handed on; send it with a new %s to create another", api.HeaderIdempotencyKey)
		}
		if store.IsUnavailable(err) {
			return api.Errorf(api.CodeInternal, "%s was created, and then the appliance lost its database; get it by that ID, and do not create it again", id)
		}
		if err != nil {
			return err
		}
		return c.JSON(http.StatusCreated, object)
	}
}

// checkStillReached keeps a repeat of a create from describing what has left its maker's reach.
func (s *server) checkStillReached(c call, id string) (err error) {
	if reach := s.reachOf(route{path: c.Path() + "/:ref"}); reach != nil && store.UserOf(c.ctx) != "" {
		_, _, err = reach(c.ctx, c.team, id)
	}
	return err
}

// claimOf returns the claim of a request's idempotency key, which is zero if it has none.
func (s *server) claimOf(c call, spec any) (store.Claim, error) {
	key := c.Request().Header.Get(api.HeaderIdempotencyKey)
	if key == "" {
		return store.Claim{}, nil
	}
	if len(key) > api.MaxIdempotencyKeyLength {
		return store.Claim{}, api.Invalid(api.HeaderIdempotencyKey, "is %d bytes long; use at most %d", len(key), api.MaxIdempotencyKeyLength)
	}
	request, err := json.Marshal([]any{c.Path(), spec})
	// The digest is keyed, since a plain one would let a secret be guessed from the database.
	// Each principal has its own keys, so that none can be handed what another made.
	return store.Claim{Key: c.caller.ID + key, Digest: hex.EncodeToString(s.Keyring.MAC(request))}, err
}

// once runs insert, unless the request's idempotency key has created an object already.
func (s *server) once(c call, spec any, insert func(store.Claim) (string, error)) (string, error) {
	claim, err := s.claimOf(c, spec)
	if err != nil {
		return "", err
	}
	if claim.Key == "" {
		return insert(claim)
	}
	unlock, err := s.claims.Lock(c.ctx, c.team+claim.Key)
	if err != nil {
		return "", err
	}
	defer unlock()
	if id, err := s.Store.Claimed(c.ctx, c.team, claim); id != "" || err != nil {
		return id, err
	}
	id, err := insert(claim)
	if err != nil && s.Router != nil {
		// The lock is this host's alone, so a repeat on another may have come first.
		if made, conflict := s.Store.Claimed(c.ctx, c.team, claim); made != "" || api.HasCode(conflict, api.CodeConflict) {
			return made, conflict
		}
	}
	return id, err
}
