package store

import (
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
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

// body is a value in a column of JSON text.
type body struct{ pointer any }

func (b body) Value() (driver.Value, error) {
	encoded, err := json.Marshal(b.pointer)
	return string(encoded), err
}

func (b body) Scan(value any) error {
	encoded, ok := value.(string)
	if !ok {
		return fmt.Errorf("a body is stored as %T", value)
	}
	return json.Unmarshal([]byte(encoded), b.pointer)
}
