package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// moveBytes is about how much of a table is in memory at a time.
const moveBytes = 4 << 20

// Move copies all of a SQLite database to an empty PostgreSQL one, all or
// nothing, and returns how many rows that was. It reads them back before it
// commits. It fails with ErrInstalled, and never changes from.
func Move(ctx context.Context, from, to *Store) (rows int, err error) {
	if from.shared || !to.shared {
		return 0, errors.New("data can be moved only from SQLite to PostgreSQL")
	}
	source, err := from.reader.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return 0, err
	}
	defer func() { _ = source.Rollback() }() // it wrote nothing
	tables, err := tablesOf(ctx, source)
	if err != nil {
		return 0, err
	}
	err = to.write(ctx, func(tx *sql.Tx) error {
		if err := to.clearFor(ctx, tx, tables); err != nil {
			return err
		}
		for _, t := range tables {
			moved, err := t.move(ctx, source, to, tx)
			if err != nil {
				return fmt.Errorf("move the table %s: %w", t.name, err)
			}
			rows += moved
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return rows, nil
}

// clearFor leaves a database with no row, unless it has more than the migrations put there.
func (s *Store) clearFor(ctx context.Context, tx *sql.Tx, tables []*schemaTable) error {
	// Reading the source may take long, and no host is waiting.
	if _, err := tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`); err != nil {
		return err
	}
	if err := s.checkNotInstalled(ctx, tx); err != nil {
		return err
	}
	for _, t := range tables {
		where := new(clause)
		if t.name == "teams" {
			where.and("id NOT IN (?, ?)", BuiltinTeam, DefaultTeam)
		}
		var used bool
		if err := tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+t.name+where.String()+")", where.args...).Scan(&used); err != nil {
			return err
		}
		if used {
			return fmt.Errorf("the database is not empty, since its table %s has rows; give one that is", t.name)
		}
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM teams`)
	return err
}

// schemaTable is a table as SQLite describes it.
type schemaTable struct {
	name           string
	columns, types []string
	refersTo       []string
}

// tablesOf returns the tables that hold data, each after those that it refers to.
func tablesOf(ctx context.Context, source *sql.Tx) (ordered []*schemaTable, err error) {
	var left []*schemaTable
	err = each(ctx, source, func(rows *sql.Rows) error {
		var name, columns, types, refersTo string
		err := rows.Scan(&name, &columns, &types, &refersTo)
		left = append(left, &schemaTable{name, strings.Split(columns, ","), strings.Split(types, ","), strings.Split(refersTo, ",")})
		return err
	}, `SELECT t.name, (SELECT group_concat(name, ',' ORDER BY cid) FROM pragma_table_info(t.name)), (SELECT group_concat(type, ',' ORDER BY cid) FROM pragma_table_info(t.name)),
		(SELECT COALESCE(group_concat("table"), '') FROM pragma_foreign_key_list(t.name))
		FROM sqlite_schema t WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND t.name <> 'migrations' ORDER BY t.name`)
	for err == nil && len(left) > 0 {
		next := slices.IndexFunc(left, func(t *schemaTable) bool {
			return !slices.ContainsFunc(left, func(other *schemaTable) bool { return other != t && slices.Contains(t.refersTo, other.name) })
		})
		if next < 0 {
			return nil, errors.New("the schema's tables refer to each other in a circle")
		}
		ordered = append(ordered, left[next])
		left = slices.Delete(left, next, next+1)
	}
	return ordered, err
}

// tally stands for a set of rows, in any order.
type tally struct {
	rows int
	sum  uint64
}

// read shows each row to see, with the same types from either database.
func (t *schemaTable) read(ctx context.Context, q querier, see func(row []any, bytes int) error) (all tally, err error) {
	err = each(ctx, q, func(rows *sql.Rows) error {
		row, pointers := make([]any, len(t.columns)), make([]any, len(t.columns))
		for i := range row {
			pointers[i] = &row[i]
		}
		if err := rows.Scan(pointers...); err != nil {
			return err
		}
		for i, value := range row {
			if number, ok := value.(int64); ok && t.types[i] == "BOOLEAN" {
				row[i] = number != 0
			}
		}
		text := fmt.Appendf(nil, "%#v", row)
		digest := sha256.Sum256(text)
		all.rows, all.sum = all.rows+1, all.sum+binary.BigEndian.Uint64(digest[:])
		return see(row, len(text))
	}, "SELECT "+strings.Join(t.columns, ", ")+" FROM "+t.name)
	return all, err
}

func (t *schemaTable) move(ctx context.Context, source *sql.Tx, to *Store, tx *sql.Tx) (int, error) {
	var batch [][]any
	var size int
	flush := func() error {
		err := to.insertRows(ctx, tx, t.name+" ("+strings.Join(t.columns, ", ")+")", batch)
		batch, size = nil, 0
		return err
	}
	sent, err := t.read(ctx, source, func(row []any, bytes int) error {
		if batch, size = append(batch, row), size+bytes; size < moveBytes {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	if err != nil {
		return 0, err
	}
	kept, err := t.read(ctx, tx, func([]any, int) error { return nil })
	if err == nil && kept != sent {
		err = fmt.Errorf("the %d rows that were read back are not the %d that were written, so nothing was moved", kept.rows, sent.rows)
	}
	return sent.rows, err
}
