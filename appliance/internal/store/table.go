package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Object is what every named record has. Its name is unique in its team and kind.
type Object struct {
	ID        string    `json:"-"`
	TeamID    string    `json:"-"`
	Name      string    `json:"-"`
	CreatedAt time.Time `json:"-"`
	UpdatedAt time.Time `json:"-"`
}

// NewObject returns an Object with a new ID.
func NewObject(team, name string) Object {
	now := Now()
	return Object{ID: uuid.NewString(), TeamID: team, Name: name, CreatedAt: now, UpdatedAt: now}
}

// column is a field that is kept outside the body.
type column struct {
	name  string
	field any // a pointer
}

func (o *Object) object() *Object { return o }

func (o *Object) columns() []column {
	return []column{
		{"id", &o.ID}, {"team_id", &o.TeamID}, {"name", &o.Name},
		{"created_at", (*instant)(&o.CreatedAt)}, {"updated_at", (*instant)(&o.UpdatedAt)},
	}
}

type record[T any] interface {
	*T
	object() *Object
	columns() []column
}

// Table holds the records of one kind. A ref is a name or an ID. A missing
// record is api.CodeNotFound, and a clash of names api.CodeNameTaken.
type Table[T any, R record[T]] struct {
	store *Store
	name  string
	noun  string
	// shared lets every team read the built-in team's records.
	shared bool
	// keepsDeleted says that its deleted rows stay, out of sight.
	keepsDeleted bool
	// reach selects what a sandbox user reaches, which is everything if it is empty.
	reach string
	// These say which of its writes can end a principal's sessions and tokens.
	updateEndsAccess, deleteEndsAccess bool
	// reseal, if set, is given each record just before it is written.
	reseal func(ctx context.Context, tx *sql.Tx, r R) error
	// In these two, before is nil for a new record.
	growth     func(r, before R) api.Quota
	afterWrite func(ctx context.Context, tx *sql.Tx, before, r R) error
}

// Page selects a part of a list that is ordered by name.
type Page struct {
	After string
	Limit int
}

// BadCursor refuses a Page whose After no list of its kind gives.
func BadCursor() error {
	return api.Invalid("cursor", "is not from this list; pass the next_cursor of the page before")
}

// fields returns a record's columns, the body first.
func fields[T any, R record[T]](r R) (names []string, pointers []any) {
	names, pointers = []string{"body"}, []any{body{r}}
	for _, c := range r.columns() {
		names, pointers = append(names, c.name), append(pointers, c.field)
	}
	return names, pointers
}

func (t *Table[T, R]) selecting(where *clause) string {
	names, _ := fields[T, R](new(T))
	return "SELECT " + strings.Join(names, ", ") + " FROM " + t.name + where.String()
}

func (t *Table[T, R]) query(ctx context.Context, q querier, where *clause, tail string) ([]R, error) {
	var found []R
	err := each(ctx, q, func(rows *sql.Rows) error {
		r := R(new(T))
		found = append(found, r)
		_, pointers := fields(r)
		return rows.Scan(pointers...)
	}, t.selecting(where)+tail, where.args...)
	return found, err
}

func (t *Table[T, R]) visibleTo(team string) *clause {
	if t.shared {
		return new(clause).and("team_id IN (?, ?)", team, BuiltinTeam)
	}
	where := new(clause).and("team_id = ?", team)
	if t.keepsDeleted {
		where.and(notDeleted)
	}
	return where
}

// Missing says that there is no record of a kind with a name or an ID.
func Missing(noun, ref string) error {
	if api.IsID(ref) {
		return api.Errorf(api.CodeNotFound, "no %s has the ID %s", noun, ref)
	}
	return api.Errorf(api.CodeNotFound, "no %s is named %.80q", noun, ref)
}

// ownFirst lets a team's own record win over a built-in one that a later release added.
const ownFirst = " ORDER BY team_id = '" + BuiltinTeam + "' LIMIT 1"

func (t *Table[T, R]) find(ctx context.Context, q querier, where *clause, ref string) (R, error) {
	found, err := t.query(ctx, q, where.naming(ref), ownFirst)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, Missing(t.noun, ref)
	}
	return found[0], nil
}

// Get returns a record.
func (t *Table[T, R]) Get(ctx context.Context, team, ref string) (R, error) {
	return t.find(ctx, t.store.reader, t.visibleTo(team), ref)
}

// Resolve is Get for a reference in a request's field, among what its caller reaches.
func (t *Table[T, R]) Resolve(ctx context.Context, team, ref, field string) (R, error) {
	r, err := t.GetFor(ctx, team, UserOf(ctx), ref)
	if api.HasCode(err, api.CodeNotFound) {
		return nil, api.Invalid(field, "%v; create it first, or give the name or ID of one that exists", err)
	}
	return r, err
}

// Rebind is Resolve for a reference that was bound to boundID, if that is not
// empty. The binding holds for as long as its record exists.
func (t *Table[T, R]) Rebind(ctx context.Context, team, ref, boundID, field string) (R, error) {
	if boundID != "" {
		if r, err := t.Get(ctx, team, boundID); !api.HasCode(err, api.CodeNotFound) {
			return r, err
		}
	}
	return t.Resolve(ctx, team, ref, field)
}

// InAnyTeam returns the record with an ID, whichever team has it.
func (t *Table[T, R]) InAnyTeam(ctx context.Context, id string) (R, error) {
	return t.find(ctx, t.store.reader, new(clause), id)
}

// Has reports whether any team has a record.
func (t *Table[T, R]) Has(ctx context.Context, id string) (bool, error) {
	found, err := t.query(ctx, t.store.reader, new(clause).and("id = ?", id), "")
	return len(found) > 0, err
}

// List returns a page of the team's records that the caller reaches, and
// the name after which the next starts.
func (t *Table[T, R]) List(ctx context.Context, team string, page Page) ([]R, string, error) {
	return t.list(ctx, t.reachedBy(team, UserOf(ctx)), page)
}

func (t *Table[T, R]) list(ctx context.Context, where *clause, page Page) ([]R, string, error) {
	found, err := t.query(ctx, t.store.reader, where.and("name > ?", page.After), fmt.Sprintf(" ORDER BY name LIMIT %d", page.Limit+1))
	if err != nil || len(found) <= page.Limit {
		return found, "", err
	}
	return found[:page.Limit], found[page.Limit-1].object().Name, nil
}

// All returns the records of every team.
func (t *Table[T, R]) All(ctx context.Context) ([]R, error) {
	return t.query(ctx, t.store.reader, new(clause), "")
}

// View makes a page of the API from a page of records.
func View[R, V any](records []R, next string, view func(R) V) api.Page[V] {
	page := api.Page[V]{Items: make([]V, len(records)), NextCursor: next}
	for i, r := range records {
		page.Items[i] = view(r)
	}
	return page
}

// Set applies one field of an update, in which nil means no change.
func Set[V any](field, update *V) {
	if update != nil {
		*field = *update
	}
}
