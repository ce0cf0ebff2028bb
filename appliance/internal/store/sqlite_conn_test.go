package store

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func numbers(t *testing.T) (path string, _ *sql.DB) {
	path = filepath.Join(t.TempDir(), "db")
	db, err := openSQLite("file:" + path + "?_pragma=journal_mode(WAL)")
	check(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { check(t, db.Close()) })
	_, err = db.ExecContext(t.Context(), "CREATE TABLE numbers (n INTEGER UNIQUE); INSERT INTO numbers VALUES (1), (2), (3)")
	check(t, err)
	return path, db
}

func TestAStatementRunsAmongItsOwnRows(t *testing.T) {
	_, db := numbers(t)
	var got []int
	var below func(q querier, limit int) error
	below = func(q querier, limit int) error {
		return each(t.Context(), q, func(rows *sql.Rows) error {
			var n int
			check(t, rows.Scan(&n))
			got = append(got, n)
			return below(q, n)
		}, "SELECT n FROM numbers WHERE n < $1 ORDER BY n", limit)
	}
	check(t, transact(t.Context(), db, func(tx *sql.Tx) error { return below(tx, 4) }))
	if want := []int{1, 2, 1, 3, 1, 2, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAKeptStatementOutlastsAFailureAndAChangeOfSchema(t *testing.T) {
	_, db := numbers(t)
	const insert, last = "INSERT INTO numbers (n) VALUES ($1)", "SELECT * FROM numbers ORDER BY n DESC"
	if _, err := db.ExecContext(t.Context(), insert, 3); !isDuplicate(err) {
		t.Fatalf("got %v, want a duplicate", err)
	}
	var n, added int
	check(t, db.QueryRowContext(t.Context(), last).Scan(&n))
	for _, statement := range []string{"ALTER TABLE numbers ADD COLUMN added INTEGER DEFAULT 7", insert} {
		_, err := db.ExecContext(t.Context(), statement, 4)
		check(t, err)
	}
	if err := db.QueryRowContext(t.Context(), last).Scan(&n, &added); err != nil || n != 4 || added != 7 {
		t.Errorf("got %d and %d, want 4 and 7: %v", n, added, err)
	}
}

func TestKeptStatementsAreBoundedAndClosed(t *testing.T) {
	path, db := numbers(t)
	conn, err := db.Conn(t.Context())
	check(t, err)
	for i := range 3 * keptStatements {
		check(t, conn.QueryRowContext(t.Context(), fmt.Sprintf("SELECT n + %d FROM numbers", i)).Scan(new(int)))
	}
	check(t, conn.Raw(func(raw any) error {
		if kept := len(raw.(*keepingConn).idle); kept != keptStatements {
			t.Errorf("%d statements are kept, want %d", kept, keptStatements)
		}
		return nil
	}))
	check(t, conn.Close())
	check(t, db.Close())
	// SQLite puts off a close for as long as one statement is open.
	if _, err := os.Stat(path + "-wal"); !os.IsNotExist(err) {
		t.Errorf("the journal outlived the close: %v", err)
	}
}
