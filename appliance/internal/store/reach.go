package store

import (
	"context"
	"database/sql"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// A sandbox user reaches a part of its team's records. That bounds what it can
// name and list: Reach, Resolve and the lists of a Table go by the caller in
// their context. Get does not, since the appliance needs whatever a record is bound to.

// Conditions on a table's rows, in which each question mark is a principal's ID.
const (
	ownedOrGranted = "(owner_id = ? OR id IN (SELECT object_id FROM grants WHERE principal_id = ?))"
	heldBy         = "principal_id = ?"
	// The template of a private image is no more widely reached than its sandbox.
	sharedOrReached = "(sandbox_id = '' OR sandbox_id IN (SELECT id FROM sandboxes WHERE " + ownedOrGranted + "))"
	heldOrGiven     = `(principal_id = ? OR sandbox_id IN (SELECT id FROM sandboxes WHERE owner_id = ?)
		OR snapshot_id IN (SELECT id FROM snapshots WHERE owner_id = ?) OR secret_id IN (SELECT id FROM secrets WHERE owner_id = ?))`
)

type callerKey struct{}

// WithCaller returns a context for a caller's request.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns a context's caller, which is zero for the appliance's own work.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// UserOf returns the ID of a context's caller if that is a sandbox user, and is empty otherwise.
func UserOf(ctx context.Context) string {
	if c := CallerOf(ctx); c.Role == api.RoleSandboxUser {
		return c.ID
	}
	return ""
}

// reachedBy selects the team's records that a sandbox user reaches, or all if user is empty.
func (t *Table[T, R]) reachedBy(team, user string) *clause {
	where := t.visibleTo(team)
	if user == "" || t.reach == "" {
		return where
	}
	args := make([]any, strings.Count(t.reach, "?"))
	for i := range args {
		args[i] = user
	}
	return where.and(t.reach, args...)
}

// GetFor is Get among what a sandbox user reaches, or among all if user is empty.
func (t *Table[T, R]) GetFor(ctx context.Context, team, user, ref string) (R, error) {
	return t.find(ctx, t.store.reader, t.reachedBy(team, user), ref)
}

// Reach returns the ID of a record that the context's caller reaches, and its
// owner's if it has one. Any other is missing, just as one that does not exist.
func (t *Table[T, R]) Reach(ctx context.Context, team, ref string) (id, ownerID string, err error) {
	r, err := t.GetFor(ctx, team, UserOf(ctx), ref)
	if err != nil {
		return "", "", err
	}
	if o, ok := any(r).(interface{ owned() *Owned }); ok {
		ownerID = o.owned().OwnerID
	}
	return r.object().ID, ownerID, nil
}

// Reaches reports whether the team has a record, and a sandbox user reaches it unless user is empty.
func (t *Table[T, R]) Reaches(ctx context.Context, team, user, id string) (reaches bool, err error) {
	where := t.reachedBy(team, user).and("id = ?", id)
	err = t.store.reader.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+t.name+where.String()+")", where.args...).Scan(&reaches)
	return reaches, err
}

// Owned is whose a record is.
type Owned struct {
	// Owner is the reference as it was sent, if one was.
	Owner     string `json:"owner,omitempty"`
	OwnerID   string `json:"-"`
	OwnerName string `json:"-"`
}

func (o *Owned) owned() *Owned { return o }

func (o *Owned) ownerColumns() []column {
	return []column{{"owner_id", &o.OwnerID}, {"owner_name", &o.OwnerName}}
}

// Ownership describes the owner for the API.
func (o *Owned) Ownership() api.Ownership {
	return api.Ownership{OwnerID: o.OwnerID, OwnerName: o.OwnerName}
}

// NewOwned returns the owner of what a caller creates, given the request's field owner.
func (s *Store) NewOwned(ctx context.Context, caller Caller, ref string) (Owned, error) {
	o := Owned{OwnerID: caller.ID, OwnerName: caller.NameInTeam()}
	err := s.SetOwner(ctx, caller.TeamID, &o, &ref)
	return o, err
}

// SetOwner applies an update's field owner. A sandbox user cannot take back what
// was handed on while their call waited.
func (s *Store) SetOwner(ctx context.Context, team string, o *Owned, ref *string) error {
	if ref == nil || *ref == "" {
		Set(&o.Owner, ref)
		return nil
	}
	p, err := s.Principals.Resolve(ctx, team, *ref, "owner")
	if err != nil {
		return err
	}
	if user := UserOf(ctx); user != "" && (p.ID != user || o.OwnerID != user) {
		return &api.Error{Code: api.CodeForbidden, Field: "owner", Message: "only an admin can name another owner; to share what you own, make a grant"}
	}
	*o = Owned{Owner: *ref, OwnerID: p.ID, OwnerName: p.Name}
	return nil
}

// Grant is a grant's record.
type Grant struct {
	Object
	Holder
	ObjectID string `json:"-"`
	// One of these is the reference to the object, as it was sent.
	Sandbox  string `json:"sandbox,omitempty"`
	Snapshot string `json:"snapshot,omitempty"`
	Secret   string `json:"secret,omitempty"`
}

func (g *Grant) columns() []column {
	object := func(ref string) copied {
		if ref == "" {
			return copied{}
		}
		return copied{g.ObjectID}
	}
	return append(g.Object.columns(), column{"principal_id", &g.PrincipalID}, column{"object_id", &g.ObjectID},
		column{"sandbox_id", object(g.Sandbox)}, column{"snapshot_id", object(g.Snapshot)}, column{"secret_id", object(g.Secret)})
}

// orphaned is the error for a grant whose object has gone since it was looked up.
func (g *Grant) orphaned() error {
	field := "secret"
	if g.Sandbox != "" {
		field = "sandbox"
	} else if g.Snapshot != "" {
		field = "snapshot"
	}
	return api.Invalid(field, "has just been deleted; name another")
}

func checkGrant(ctx context.Context, tx *sql.Tx, _, g *Grant) error {
	return checkPrincipalExists(ctx, tx, g.PrincipalID)
}
