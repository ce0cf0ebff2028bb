package store

import (
	"context"
	"database/sql"

	"github.com/ingle-sh/ingle/appliance/api"
)

const tooManyTokens = "has %d tokens that have not expired, which is the limit; revoke some, or give them shorter lives"

// room says how many rows of table may name, in column, the row of owners with an ID.
type room struct {
	owners, table, column, id string
	limit                     int
}

// checkRoom refuses a new row whose owner is gone or has its fill. The caller
// holds the owner, or its sandbox. full has a %d for the count.
func checkRoom(ctx context.Context, tx *sql.Tx, r room, full string) error {
	var exists bool
	var count int
	err := tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+r.owners+" WHERE id = $1), (SELECT COUNT(*) FROM "+r.table+" WHERE "+r.column+" = $1)", r.id).
		Scan(&exists, &count)
	switch {
	case err != nil:
		return err
	case !exists:
		return api.Errorf(api.CodeNotFound, "none of the %s has the ID %s", r.owners, r.id)
	case count >= r.limit:
		return api.Errorf(api.CodeConflict, full, count)
	}
	return nil
}
