package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

// A connection that is lost during COMMIT leaves its outcome in doubt. So each
// transaction begins by writing a new number in a row of commits that no other
// is using, and the row tells afterwards. pg_xact_status would not do: a server
// that has crashed or failed over gives the IDs of lost transactions out again.

const commitsTable = `CREATE TABLE IF NOT EXISTS commits (slot TEXT PRIMARY KEY, serial BIGINT NOT NULL, used_at TIMESTAMPTZ NOT NULL DEFAULT now());
	DELETE FROM commits WHERE slot IN (SELECT slot FROM commits WHERE used_at < now() - INTERVAL '90 days' FOR UPDATE SKIP LOCKED)`

// endTimeout is how long a server that is reachable has to answer COMMIT or ROLLBACK.
const endTimeout = 30 * time.Second

// ErrInDoubt means that the store was closed before the database could say whether a write had happened.
var ErrInDoubt = errors.New("the connection to the database was lost during a write, which may or may not have happened")

// outcomes finds out what became of commits.
type outcomes struct {
	life   context.Context
	db     *sql.DB
	serial atomic.Int64
	// free has the slots that no transaction is using.
	free chan string
}

func newOutcomes(life context.Context, db *sql.DB) *outcomes {
	return &outcomes{life: life, db: db, free: make(chan string, writerConnections)}
}

func (o *outcomes) takeSlot() string {
	select {
	case slot := <-o.free:
		return slot
	default:
		return uuid.NewString()
	}
}

func (o *outcomes) returnSlot(slot string) {
	select {
	case o.free <- slot:
	default:
	}
}

// committed waits for the database for as long as the store is open.
func (o *outcomes) committed(slot string, serial int64) (bool, error) {
	for {
		// The write waits for the transaction in doubt, if the server still has it.
		var last int64
		ctx, cancel := context.WithTimeout(o.life, endTimeout)
		err := o.db.QueryRowContext(ctx, `INSERT INTO commits (slot, serial) VALUES ($1, 0) ON CONFLICT (slot) DO UPDATE SET used_at = now() RETURNING serial`, slot).Scan(&last)
		if cancel(); err == nil {
			return last == serial, nil
		}
		select {
		case <-o.life.Done():
			return false, ErrInDoubt
		case <-time.After(100 * time.Millisecond):
		}
	}
}

type transaction struct {
	conn   *conn
	slot   string
	serial int64
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

// BeginTx makes a transaction that only reads see one instant, as SQLite does.
func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, begin := &transaction{conn: c}, "BEGIN"
	if options.ReadOnly {
		begin += " ISOLATION LEVEL REPEATABLE READ READ ONLY"
	} else if c.outcomes != nil {
		tx.slot, tx.serial = c.outcomes.takeSlot(), c.outcomes.serial.Add(1)
		begin += fmt.Sprintf("; INSERT INTO commits (slot, serial) VALUES ('%s', %d) ON CONFLICT (slot) DO UPDATE SET serial = excluded.serial, used_at = now()", tx.slot, tx.serial)
	}
	if err := c.run(ctx, begin); err != nil {
		// A server that has become a standby stays one, so the next try must dial again.
		return nil, errors.Join(err, c.Close())
	}
	c.inTx = true
	return tx, nil
}

// end outlasts the caller's context, whose end would put the outcome in doubt.
func (tx *transaction) end(statement string) error {
	life := context.Background()
	if tx.slot != "" {
		life = tx.conn.outcomes.life
	}
	ctx, cancel := context.WithTimeout(life, endTimeout)
	defer cancel()
	tx.conn.inTx = false
	err := tx.conn.run(ctx, statement)
	if err != nil {
		return errors.Join(err, tx.conn.Close())
	}
	if tx.slot != "" {
		tx.conn.outcomes.returnSlot(tx.slot)
	}
	return nil
}

func (tx *transaction) Rollback() error { return tx.end("ROLLBACK") }

func (tx *transaction) Commit() error {
	if !tx.conn.IsValid() {
		return &unavailable{errors.New("the connection was lost")}
	}
	if tx.conn.inner.Conn().PgConn().TxStatus() != 'T' {
		// The server would answer COMMIT by rolling back, with no error.
		return errors.Join(errors.New("a transaction went on after one of its statements had failed"), tx.Rollback())
	}
	failure := tx.end("COMMIT")
	if failure == nil || tx.slot == "" {
		return failure
	}
	committed, err := tx.conn.outcomes.committed(tx.slot, tx.serial)
	if err != nil {
		return err
	}
	if tx.conn.outcomes.returnSlot(tx.slot); committed {
		return nil
	}
	return &unavailable{failure}
}
