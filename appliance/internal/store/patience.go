package store

import (
	"context"
	"database/sql"
)

// writeOrGiveUp is write that returns when ctx ends, even during a commit, whose
// outcome write would wait out an outage to learn. So after an error the write
// may have happened, and fn may still be running.
func (s *Store) writeOrGiveUp(ctx context.Context, fn func(*sql.Tx) error) error {
	done := make(chan error, 1)
	go func() { done <- s.write(ctx, fn) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// execOrGiveUp is writeOrGiveUp for one statement.
func (s *Store) execOrGiveUp(ctx context.Context, statement string, args ...any) error {
	return s.writeOrGiveUp(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
}
