package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// held is a record whose row a transaction holds, and the body to write back.
type held[R any] struct {
	record R
	body   rewritten
}

// hold is query for records that are to be written.
func (t *Table[T, R]) hold(ctx context.Context, tx *sql.Tx, where *clause, tail string) (found []held[R], err error) {
	err = each(ctx, tx, func(rows *sql.Rows) error {
		r := R(new(T))
		stored := t.store.toRewrite(r)
		found = append(found, held[R]{r, stored})
		_, pointers := fields(r)
		pointers[0] = stored
		return rows.Scan(pointers...)
	}, t.selecting(where)+tail+t.store.locking(), where.args...)
	return found, err
}

// enter takes the locks that come before any of a team's rows.
func (t *Table[T, R]) enter(ctx context.Context, tx *sql.Tx, team lock) error {
	if t.reseal != nil {
		return t.store.take(ctx, tx, sharing(masterKeyLock), team)
	}
	return t.store.take(ctx, tx, team)
}

// Insert adds a record, and binds the claim to it if there is one.
func (t *Table[T, R]) Insert(ctx context.Context, r R, claim Claim) error {
	return t.store.write(ctx, func(tx *sql.Tx) error { return t.insert(ctx, tx, r, claim) })
}

func (t *Table[T, R]) insert(ctx context.Context, tx *sql.Tx, r R, claim Claim) error {
	if err := t.enter(ctx, tx, inTeam(r.object().TeamID)); err != nil {
		return err
	}
	names, values := fields(r)
	statement := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", t.name, strings.Join(names, ", "), placeholders(len(names)))
	if err := t.put(ctx, tx, nil, r, statement, values); err != nil {
		return err
	}
	return t.store.bind(ctx, tx, claim, r.object())
}

// Update applies change to a record in one transaction, and returns the result.
// If change fails nothing is written. It is called at most once, and may read
// from the store but not write. It must be quick: a shared database ends a
// transaction that says nothing for five seconds.
func (t *Table[T, R]) Update(ctx context.Context, team, ref string, change func(R) error) (R, error) {
	var r R
	err := t.store.write(ctx, func(tx *sql.Tx) (err error) {
		r, err = t.update(ctx, tx, team, ref, change)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (t *Table[T, R]) update(ctx context.Context, tx *sql.Tx, team, ref string, change func(R) error) (R, error) {
	guard := inTeam(team)
	if t.updateEndsAccess {
		guard = wholeTeam(team)
	}
	if err := t.enter(ctx, tx, guard); err != nil {
		return nil, err
	}
	found, err := t.hold(ctx, tx, t.visibleTo(team).naming(ref), ownFirst)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, Missing(t.noun, ref)
	}
	r := found[0].record
	before := *r
	if d, ok := any(&before).(interface{ detach() }); ok {
		d.detach()
	}
	if err := change(r); err != nil {
		return nil, err
	}
	r.object().UpdatedAt = Now()
	names, values := fields(r)
	values[0] = found[0].body
	statement := fmt.Sprintf("UPDATE %s SET (%s) = (%s) WHERE id = $%d", t.name, strings.Join(names, ", "), placeholders(len(names)), len(names)+1)
	return r, t.put(ctx, tx, &before, r, statement, append(values, r.object().ID))
}

func (t *Table[T, R]) put(ctx context.Context, tx *sql.Tx, before, r R, statement string, values []any) error {
	var more api.Quota
	if t.growth != nil {
		more = t.growth(r, before)
	}
	if before == nil || more != (api.Quota{}) {
		if err := t.store.holdQuota(ctx, tx, r.object(), more); err != nil {
			return err
		}
	}
	if t.reseal != nil {
		if err := t.reseal(ctx, tx, r); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, statement, values...)
	if o, ok := any(r).(interface{ orphaned() error }); ok && isOrphan(err) {
		return o.orphaned()
	}
	if err != nil || t.afterWrite == nil {
		return explainDuplicate(err, t.noun, r.object().Name)
	}
	return t.afterWrite(ctx, tx, before, r)
}

// Delete removes a record, if it is there.
func (t *Table[T, R]) Delete(ctx context.Context, id string) error {
	return t.store.write(ctx, func(tx *sql.Tx) error {
		if err := t.enterToDelete(ctx, tx, id); err != nil {
			return err
		}
		return execAll(ctx, tx, id, "DELETE FROM "+t.name+" WHERE id = $1")
	})
}

func (t *Table[T, R]) enterToDelete(ctx context.Context, tx *sql.Tx, id string) error {
	if t.deleteEndsAccess {
		principals, err := t.store.toLock(ctx, tx, "SELECT principal_id FROM "+t.name+" WHERE id = $1", id)
		if err != nil || len(principals) == 0 {
			return err
		}
		return t.store.holdAccessOf(ctx, tx, principals[0])
	}
	teams, err := t.store.toLock(ctx, tx, "SELECT team_id FROM "+t.name+" WHERE id = $1", id)
	if err != nil {
		return err
	}
	return t.store.take(ctx, tx, locksOf(inTeam, teams)...)
}
