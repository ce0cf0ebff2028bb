package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"modernc.org/sqlite"
)

// keptStatements bounds the parsed statements that one connection keeps.
const keptStatements = 64

// openSQLite returns a pool whose connections keep the statements that they have
// run, since SQLite takes longer to parse most of them than to run them.
func openSQLite(source string) (*sql.DB, error) {
	inner, err := sqlite.NewConnector(source)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(keepingConnector{inner}), nil
}

type keepingConnector struct{ driver.Connector }

func (c keepingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &keepingConn{inner.(sqliteConn), map[string]sqliteStmt{}}, nil
}

// sqliteConn leaves out QueryContext and ExecContext, so that database/sql prepares every statement.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.SessionResetter
	driver.Validator
}

type sqliteStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// keepingConn has no lock, since database/sql holds one for a connection and its statements.
type keepingConn struct {
	sqliteConn
	// idle has no statement that is in use, so a query can run among its own rows.
	idle map[string]sqliteStmt
}

func (c *keepingConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if kept, ok := c.idle[query]; ok {
		delete(c.idle, query)
		return &lentStmt{kept, c, query}, nil
	}
	made, err := c.sqliteConn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return &lentStmt{made.(sqliteStmt), c, query}, nil
}

func (c *keepingConn) Close() error { return errors.Join(c.keepOnly(0), c.sqliteConn.Close()) }

// keepOnly closes statements at random until no more than count are left.
func (c *keepingConn) keepOnly(count int) (err error) {
	for query, stmt := range c.idle {
		if len(c.idle) <= count {
			break
		}
		delete(c.idle, query)
		err = errors.Join(err, stmt.Close())
	}
	return err
}

// lentStmt goes back to its connection when it is closed.
type lentStmt struct {
	sqliteStmt
	conn  *keepingConn
	query string
}

func (s *lentStmt) Close() error {
	if _, twin := s.conn.idle[s.query]; twin {
		return s.sqliteStmt.Close()
	}
	err := s.conn.keepOnly(keptStatements - 1)
	s.conn.idle[s.query] = s.sqliteStmt
	return err
}
