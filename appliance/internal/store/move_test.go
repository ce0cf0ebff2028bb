package store

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
)

func TestMoveTakesEverythingOrNothing(t *testing.T) {
	t.Parallel()
	ctx, from, url := t.Context(), onSQLite(t), pgtest.URL(t)
	to := join(t, url)
	ann, team := hire(t, from.a, "ann", api.RoleOperator), from.team("other", api.Quota{VCPU: 3})
	box := from.sandbox(team, "box", ann)
	box, err := from.a.Sandboxes.Update(ctx, team, box.ID, func(r *Sandbox) error {
		r.Metadata, r.Controls.Failover = map[string]string{"odd": "\x00"}, true
		return nil
	})
	var entries []*AuditEntry
	for range 2*mostRows + 3 {
		entries = append(entries, auditEntry(team, box.ID))
	}
	check(t, errors.Join(err, from.a.CreateInstallation(ctx, Installation{ID: "i"}), from.a.AppendAudit(ctx, entries, nil),
		from.a.InsertToken(ctx, ann, box.ID, newToken()), from.a.SaveDNSName(ctx, box.ID, "\xff.example", netip.MustParseAddr("198.18.0.1"))))
	from.exec(`INSERT INTO usage_days VALUES ('2030-01-01', $1, $2, 'ann', 0.1, 3, 1e-9, 0)`, team, ann.ID)
	moved := &fleet{t: t, a: to}

	// The copy of this table differs from its original.
	from.exec(`CREATE TABLE zeal (value DOUBLE PRECISION); INSERT INTO zeal VALUES (0.25)`)
	moved.exec(`CREATE TABLE zeal (value NUMERIC(2, 1))`)
	_, err = Move(ctx, from.a, to)
	failsWith(t, err, "read back")
	equal(t, "installations and teams after a failure", moved.number(`SELECT (SELECT COUNT(*) FROM installation) + COUNT(*) FROM teams`), 2)
	moved.exec(`ALTER TABLE zeal ALTER value TYPE DOUBLE PRECISION; INSERT INTO zeal VALUES (1)`)
	_, err = Move(ctx, from.a, to)
	failsWith(t, err, "its table zeal has rows")

	moved.exec(`DELETE FROM zeal`)
	to = join(t, url) // the other has prepared a query of the earlier type
	rows, err := Move(ctx, from.a, to)
	check(t, err)
	tables, err := from.a.texts(ctx, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'migrations'`)
	check(t, err)
	for _, table := range tables {
		count := from.number("SELECT COUNT(*) FROM " + table)
		equal(t, table, moved.number("SELECT COUNT(*) FROM "+table), count)
		rows -= count
	}
	equal(t, "rows reported beyond those", rows, 0)
	got, _, err := to.FilterSandboxes(ctx, team, api.SandboxFilter{Metadata: box.Metadata}, Page{Limit: 1})
	holder, keyErr := to.KeyHolder(ctx, "ann")
	if check(t, errors.Join(err, keyErr)); !reflect.DeepEqual(got, []*Sandbox{box}) {
		t.Errorf("the sandbox is %+v", got)
	}
	equal(t, "the key's holder", fmt.Sprint(*holder), fmt.Sprint(ann))
	if _, err := Move(ctx, from.a, to); !errors.Is(err, ErrInstalled) {
		t.Errorf("a second move gave %v", err)
	}
}
