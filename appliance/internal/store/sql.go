package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/ingle-sh/ingle/appliance/api"
)

// clause is a WHERE clause. Values reach it only as arguments.
type clause struct {
	terms []string
	args  []any
}

// and adds a condition with a question mark for each argument.
func (c *clause) and(term string, args ...any) *clause {
	for _, arg := range args {
		c.args = append(c.args, arg)
		term = strings.Replace(term, "?", fmt.Sprintf("$%d", len(c.args)), 1)
	}
	c.terms = append(c.terms, term)
	return c
}

// naming adds the condition that a row has a name or an ID.
func (c *clause) naming(ref string) *clause {
	if api.IsID(ref) {
		return c.and("id = ?", strings.ToLower(ref))
	}
	return c.and("name = ?", ref)
}

func (c *clause) String() string {
	if len(c.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.terms, " AND ")
}

func placeholders(n int) string {
	marks := make([]string, n)
	for i := range marks {
		marks[i] = fmt.Sprintf("$%d", i+1)
	}
	return strings.Join(marks, ", ")
}

// PostgreSQL's codes for errors.
const (
	uniqueViolation     = "23505"
	foreignKeyViolation = "23503"
	deadlock            = "40P01"
	lockTimeout         = "55P03"
)

// isOrphan reports whether a write named a row that is not there.
func isOrphan(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return sqlState(err) == foreignKeyViolation || ok && failure.Code() == sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY
}

func isDuplicate(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return sqlState(err) == uniqueViolation || ok && (failure.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE || failure.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY)
}

func explainDuplicate(err error, noun, name string) error {
	if isDuplicate(err) {
		return &api.Error{Code: api.CodeNameTaken, Field: "name", Message: fmt.Sprintf("another %s is named %q; choose a different name", noun, name)}
	}
	return err
}

// copied is a column that is written for queries to use, and is never read back.
type copied struct{ value driver.Value }

func (c copied) Value() (driver.Value, error) { return c.value, nil }

func (copied) Scan(any) error { return nil }

// instant is a time in a BIGINT column.
type instant time.Time

func (t *instant) Value() (driver.Value, error) { return time.Time(*t).UnixMicro(), nil }

func (t *instant) Scan(value any) error {
	micros, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", value)
	}
	*t = instant(time.UnixMicro(micros).UTC())
	return nil
}

// mostRows is how many rows one INSERT takes.
const mostRows = 256

// insertRows adds rows to a table, which may be followed by a list of columns.
// A shared database gets many in a statement, since each is a round trip.
func (s *Store) insertRows(ctx context.Context, tx *sql.Tx, table string, rows [][]any) error {
	size := 1
	if s.shared {
		size = mostRows
	}
	// Powers of two make few statements to prepare.
	for ; len(rows) > 0; size /= 2 {
		whole := len(rows) / size * size
		if err := insertBatches(ctx, tx, table, rows[:whole], size); err != nil {
			return err
		}
		rows = rows[whole:]
	}
	return nil
}

func insertBatches(ctx context.Context, tx *sql.Tx, table string, rows [][]any, size int) error {
	if len(rows) == 0 {
		return nil
	}
	var tuples []string
	for marks := range slices.Chunk(strings.Split(placeholders(size*len(rows[0])), ", "), len(rows[0])) {
		tuples = append(tuples, "("+strings.Join(marks, ", ")+")")
	}
	insert, err := tx.PrepareContext(ctx, "INSERT INTO "+table+" VALUES "+strings.Join(tuples, ", "))
	if err != nil {
		return err
	}
	defer insert.Close()
	for ; len(rows) > 0; rows = rows[size:] {
		if _, err := insert.ExecContext(ctx, slices.Concat(rows[:size]...)...); err != nil {
			return err
		}
	}
	return nil
}
