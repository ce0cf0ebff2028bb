package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/bearer"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// access says who can call a route, besides an operator.
type access uint8

const (
	byAdmin access = 1 << iota
	byReader
	// byOwner is a sandbox user, who must own the object if the route names one that has an owner.
	byOwner
	// byGrantee is one who need only have been granted that.
	byGrantee
	// byToken is a sandbox's token, on its own sandbox.
	byToken
)

// The access of each kind of route.
const (
	operators = access(0)
	admins    = byAdmin
	overseers = byAdmin | byReader
	owners    = byAdmin | byOwner
	// inspect is for what an owner and an overseer can read.
	inspect = owners | byReader
	users   = owners | byGrantee
	members = users | byReader
	// use and see are what a token can do too.
	use = users | byToken
	see = members | byToken
)

func (a access) admits(caller store.Caller) error {
	needs := map[api.Role]access{api.RoleTeamAdmin: byAdmin, api.RoleSandboxUser: byOwner, api.RoleReadOnly: byReader}
	switch {
	case caller.OnlySandbox != "" && a&byToken == 0:
		return api.Errorf(api.CodeForbidden, "a sandbox's token cannot do this; it can read, pause, resume and restart its sandbox, and use its commands, files, ports, private previews and logs")
	case caller.Role == api.RoleOperator || a&needs[caller.Role] != 0:
		return nil
	}
	roles := []string{string(api.RoleOperator)}
	for _, role := range api.Roles() {
		if a&needs[role] != 0 {
			roles = append(roles, string(role))
		}
	}
	return api.Errorf(api.CodeForbidden, "the role %s cannot do this; it takes %s", caller.Role, strings.Join(roles, " or "))
}

// identify returns a request's caller, in the team that it asks for.
func (s *server) identify(ctx context.Context, r route, req *http.Request) (store.Caller, error) {
	caller, err := auth.Authenticate(ctx, s.Store, bearer.Of(req))
	ref := req.Header.Get(api.HeaderTeam)
	if err != nil || ref == "" {
		return caller, err
	}
	find := s.Store.Team
	if r.readsTrail() {
		find = s.Store.PastOrPresentTeam
	}
	team, err := find(ctx, ref)
	switch {
	case err != nil && !api.HasCode(err, api.CodeNotFound):
	case !caller.IsOperator() && (err != nil || team.ID != caller.TeamID):
		err = &api.Error{Code: api.CodeForbidden, Field: api.HeaderTeam, Message: "is not your team, and only an operator can act in another; leave it out"}
	case err == nil:
		caller.TeamID = team.ID
	}
	return caller, err
}

func (r route) readsTrail() bool { return strings.HasPrefix(r.path, auditPath) }

// authorize checks that a caller can call a route on the object that ref names.
// It returns a ref for just the object that it checked, whatever is renamed meanwhile.
func (s *server) authorize(ctx context.Context, r route, caller store.Caller, ref string) (string, error) {
	if err := r.access.admits(caller); err != nil {
		return "", err
	}
	reach := s.reachOf(r)
	switch {
	case reach == nil:
		return ref, nil
	case caller.OnlySandbox != "":
		return auth.Confine(ctx, s.Store, caller, ref)
	case caller.Role != api.RoleSandboxUser:
		return ref, nil
	case r.readsTrail() && ref == "":
		return "", &api.Error{Code: api.CodeForbidden, Field: "sandbox", Message: "is required, since a sandbox user reads only the trails of the sandboxes that they reach"}
	}
	id, ownerID, err := reach(store.WithCaller(ctx, caller), caller.TeamID, ref)
	switch {
	case r.readsTrail() && api.HasCode(err, api.CodeNotFound):
		return "", api.Invalid("sandbox", "%v; a deleted one's trail is for admins and read-only keys", err)
	case err == nil && ownerID != "" && ownerID != caller.ID && r.access&byGrantee == 0:
		return "", api.Errorf(api.CodeForbidden, "a grant does not allow this; ask the owner or an admin")
	}
	return id, err
}

// reachOf returns the way to find a route's object, if some callers of a team do not reach it.
func (s *server) reachOf(r route) func(ctx context.Context, team, ref string) (id, ownerID string, err error) {
	collection, _, named := strings.Cut(r.path, "/:ref")
	switch {
	case r.readsTrail(), named && collection == sandboxesPath:
		return s.Store.Sandboxes.Reach
	case !named:
	case collection == snapshotsPath:
		return s.Store.Snapshots.Reach
	case collection == secretsPath:
		return s.Store.Secrets.Reach
	case collection == templatesPath:
		return s.Store.Templates.Reach
	case collection == keysPath:
		return s.Store.Keys.Reach
	case collection == grantsPath:
		return s.Store.Grants.Reach
	}
	return nil
}

// whileAuthorized handles a call with a context that ends once it would be refused.
func (s *server) whileAuthorized(r route, c call) error {
	// Echo reuses its context for another request, so the check holds no part of that.
	req, ref, team, role := c.Request(), c.ref, c.team, c.caller.Role
	ctx, cancel := auth.While(c.ctx, c.caller.ExpiresAt, func(ctx context.Context) (time.Time, error) {
		caller, err := auth.Authenticate(ctx, s.Store, bearer.Of(req))
		if err != nil {
			return time.Time{}, err
		}
		// The handler goes by the role that the call began with.
		if caller.OnlySandbox == "" && !covers(caller.Role, role) {
			return time.Time{}, api.Errorf(api.CodeForbidden, "the role changed from %s to %s during the call; make it again", role, caller.Role)
		}
		caller.TeamID = team
		_, err = s.authorize(ctx, r, caller, ref)
		return caller.ExpiresAt, err
	})
	defer cancel()
	c.ctx = ctx
	err := r.handle(c)
	if refusal := refusalOf(ctx); refusal != nil && errors.Is(err, context.Canceled) {
		return refusal
	}
	if store.IsUnavailable(err) && !r.repeatable(c) {
		// Not api.CodeUnavailable, at which a client would, say, run a command again.
		return errors.Join(api.Errorf(api.CodeInternal, "the appliance lost its database during the call, which may have been carried out; check before you repeat it"), err)
	}
	return err
}

// unrepeatable are the last parts of the routes whose calls do more each time that they are made.
var unrepeatable = []string{"/exec", "/exec/stream", "/restart", "/rollback", "/rebuild", "/signal", "/stdin"}

// repeatable reports whether a call that was carried out can be made again with no harm.
func (r route) repeatable(c call) bool {
	return c.query.Has("offset") || !slices.ContainsFunc(unrepeatable, func(end string) bool { return strings.HasSuffix(r.path, end) })
}

// covers reports whether a role can do all that another can.
func covers(role, other api.Role) bool {
	return role == other || role == api.RoleOperator || role == api.RoleTeamAdmin && other != api.RoleOperator
}

// refusalOf returns why whileAuthorized has ended a call, if it has.
func refusalOf(ctx context.Context) error {
	if refusal, ended := errors.AsType[*api.Error](context.Cause(ctx)); ended {
		return refusal
	}
	return nil
}
