package store

import (
	"database/sql/driver"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// IsUnavailable reports whether an error says that the database could not be reached.
func IsUnavailable(err error) bool {
	_, unreached := errors.AsType[*pgconn.ConnectError](err)
	return unreached || errors.Is(err, driver.ErrBadConn)
}
