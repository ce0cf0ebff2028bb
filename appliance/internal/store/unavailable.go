package store

import (
	"crypto/tls"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// unavailable is a failure that wrote nothing, and that will pass.
type unavailable struct{ cause error }

func (u *unavailable) Error() string {
	if IsUnavailable(u.cause) {
		return u.cause.Error()
	}
	return "the database is unavailable: " + u.cause.Error()
}

func (u *unavailable) Unwrap() error { return u.cause }

// IsUnavailable reports whether an error says that the database could not be
// reached, or could not take the call just then. Nothing was written, and the
// call can be made again. It is never true of SQLite.
func IsUnavailable(err error) bool {
	_, ok := errors.AsType[*unavailable](err)
	return ok
}

// sqlState returns the code of an error from a PostgreSQL server, or "".
func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// isPassing reports whether a server has refused for a reason that is not the caller's.
func isPassing(err error) bool {
	state := sqlState(err)
	// The connection, a deadlock, a lack of resources, a shutdown, a lock's timeout, a standby.
	for _, prefix := range []string{"08", "40", "53", "57", "55P03", "25006"} {
		if strings.HasPrefix(state, prefix) {
			return true
		}
	}
	return false
}

// connectFailure leaves unmarked what only an operator can mend, such as a wrong password.
func connectFailure(err error) error {
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if distrusted || sqlState(err) != "" && !isPassing(err) {
		return err
	}
	return &unavailable{err}
}
