package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
)

// The types here wrap pgx's driver, so that every statement, wherever it is
// written, has its text escaped, its outages marked and its commit resolved.

type connector struct {
	driver.Connector
	outcomes *outcomes
	// silence is the last attempt that timed out. Those that queued behind it
	// share its result, and do not each wait as long again.
	silence atomic.Pointer[attempt]
}

type attempt struct {
	endedAt time.Time
	err     error
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	if last := c.silence.Load(); last != nil && time.Since(last.endedAt) < 250*time.Millisecond {
		return nil, last.err
	}
	inner, err := c.Connector.Connect(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		err = connectFailure(err)
		if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
			c.silence.Store(&attempt{time.Now(), err})
		}
		return nil, err
	}
	made := &conn{inner: inner.(*stdlib.Conn), outcomes: c.outcomes}
	if err := made.run(ctx, sessionSettings); err != nil {
		return nil, errors.Join(err, made.Close())
	}
	return made, nil
}

// Close is called when the pool closes.
func (c *connector) Close() error {
	if c.outcomes == nil {
		return nil
	}
	return c.outcomes.db.Close()
}

type conn struct {
	inner    *stdlib.Conn
	outcomes *outcomes
	inTx     bool
}

// explain marks an error that lost the connection, or that only asks for another try.
func (c *conn) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case !c.IsValid() || isPassing(err):
		return &unavailable{err}
	}
	return err
}

// run sends statements that have no arguments, in one round trip.
func (c *conn) run(ctx context.Context, statements string) error {
	return c.explain(ctx, c.inner.Conn().PgConn().Exec(ctx, statements).Close())
}

// CheckNamedValue lets arrays through, and leaves the rest to database/sql.
func (c *conn) CheckNamedValue(arg *driver.NamedValue) error {
	switch arg.Value.(type) {
	case []string, []int64:
		return nil
	}
	return driver.ErrSkip
}

func (c *conn) IsValid() bool { return !c.inner.Conn().IsClosed() }

func (c *conn) Close() error {
	_ = c.inner.Close() // it fails only to say goodbye
	return nil
}

// ResetSession gives up soon on an idle connection that does not answer, since a new one is tried next.
func (c *conn) ResetSession(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return c.inner.ResetSession(ctx)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if c.inTx || c.outcomes == nil {
		result, err := c.inner.ExecContext(ctx, query, escapeAll(args))
		return result, c.explain(ctx, err)
	}
	tx, err := c.BeginTx(ctx, driver.TxOptions{})
	if err != nil {
		return nil, err
	}
	result, err := c.ExecContext(ctx, query, args)
	if err != nil {
		_ = tx.Rollback() // a failure closes the connection, which does as well
		return nil, err
	}
	return result, tx.Commit()
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if !c.inTx && c.outcomes != nil {
		return nil, errors.New("a query of the writer must be in a transaction, or its outcome could be lost")
	}
	inner, err := c.inner.QueryContext(ctx, query, escapeAll(args))
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	return &rows{inner, func(err error) error { return c.explain(ctx, err) }}, nil
}

// Prepare has nothing to do, since pgx keeps the statements that it has run.
func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return &prepared{conn: c, query: query}, nil
}

type prepared struct {
	// Stmt is nil: database/sql calls the methods with a context in place of its own.
	driver.Stmt
	conn  *conn
	query string
}

func (p *prepared) Close() error  { return nil }
func (p *prepared) NumInput() int { return -1 }

func (p *prepared) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return p.conn.ExecContext(ctx, p.query, args)
}

func (p *prepared) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return p.conn.QueryContext(ctx, p.query, args)
}

type rows struct {
	driver.Rows
	explain func(error) error
}

func (r *rows) Close() error { return r.explain(r.Rows.Close()) }

func (r *rows) Next(values []driver.Value) error {
	if err := r.Rows.Next(values); err == io.EOF { //nolint:errorlint // one that is wrapped is a lost connection
		return err
	} else if err != nil {
		return r.explain(err)
	}
	for i, value := range values {
		if text, ok := value.(string); ok {
			values[i] = unescape(text)
		}
	}
	return nil
}
