package store

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"strings"
)

// lock is a name that a transaction holds until it ends.
type lock struct {
	name      string
	exclusive bool
}

func exclusively(name string) lock { return lock{name, true} }

// call returns SQL that takes the lock. Every release must hash a name alike.
func (l lock) call() string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(l.name)) // it cannot fail
	function := "pg_advisory_xact_lock_shared"
	if l.exclusive {
		function = "pg_advisory_xact_lock"
	}
	return fmt.Sprintf("%s(%d)", function, hash.Sum64()>>1)
}

// take takes locks in order. Later statements see all that their last holders wrote.
func (s *Store) take(ctx context.Context, tx *sql.Tx, locks ...lock) error {
	if !s.shared || len(locks) == 0 {
		return nil
	}
	var script strings.Builder
	for _, l := range locks {
		script.WriteString("SELECT " + l.call() + ";")
	}
	_, err := tx.ExecContext(ctx, script.String())
	return err
}
