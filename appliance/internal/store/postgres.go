package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sys/unix"
)

// A host has at most the sum of these connections, and one more while it
// migrates or learns the outcome of a commit.
const (
	writerConnections = 4
	readerConnections = 4
	leaseConnections  = 1
)

const (
	connectTimeout = 4 * time.Second
	// silenceLimit is how long either end waits for a peer that acknowledges nothing.
	silenceLimit = 5 * time.Second
	// idleLife is how long a pool keeps a connection that it has no use for.
	idleLife  = time.Minute
	minServer = 15
)

// sessionSettings make the server drop a host that is cut off, and with it the
// rows that it holds or waits for, within silenceLimit.
const sessionSettings = `SET idle_in_transaction_session_timeout = '5s'; SET tcp_user_timeout = '5s';
	SET tcp_keepalives_idle = 2; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 3; SET client_connection_check_interval = '500ms';
	SET lock_timeout = '15s'; SET default_transaction_isolation = 'read committed'; SET jit = off;
	SELECT set_config('synchronous_commit', 'on', FALSE) WHERE current_setting('synchronous_commit') = 'off'`

// OpenPostgres opens a PostgreSQL database that other hosts may be using, and
// brings its schema up to date. No error has the URL's password in it.
func OpenPostgres(ctx context.Context, url string) (*Store, error) {
	return openPostgres(ctx, url, migrations)
}

func openPostgres(ctx context.Context, url string, source fs.FS) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	s := &Store{shared: true, end: end}
	s.writer = pool(config, writerConnections, newOutcomes(life, pool(config, 1, nil)))
	s.reader = pool(config, readerConnections, nil)
	s.leases = pool(config, leaseConnections, nil)
	s.declareTables()
	if err = s.checkServer(ctx); err == nil {
		err = s.migrate(ctx, source)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the database on %s: %w", net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), err), s.Close())
	}
	return s, nil
}

func parseURL(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if missing, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the database's URL names a file that cannot be read: %w", missing)
	}
	// The parser's errors quote the URL, and with a character unescaped it may take
	// a part of the password for something else.
	if err != nil || strings.Count(url, "@") > 1 || strings.Contains(config.Host+config.Database, "@") {
		return nil, errors.New("the database's URL is not valid; write it as postgres://USER:PASSWORD@HOST:5432/NAME?sslmode=verify-full, " +
			"with any of : / ? # @ % in the password percent-encoded")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "ingle"
	}
	dialer := net.Dialer{
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: 3},
		Control:         limitSilence,
	}
	config.DialFunc = dialer.DialContext
	config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
		defer cancel()
		return net.DefaultResolver.LookupHost(ctx, host)
	}
	return config, nil
}

// limitSilence covers data that is not acknowledged, as keepalives cover a wait for a reply.
func limitSilence(network, _ string, socket syscall.RawConn) (err error) {
	if network == "unix" {
		return nil
	}
	controlErr := socket.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silenceLimit.Milliseconds()))
	})
	return errors.Join(controlErr, err)
}

// pool makes connections as they are needed. Unless outcomes is nil, a write
// through it that fails has not happened.
func pool(config *pgx.ConnConfig, size int, outcomes *outcomes) *sql.DB {
	db := sql.OpenDB(&connector{Connector: stdlib.GetConnector(*config), outcomes: outcomes})
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(idleLife)
	return db
}

func (s *Store) checkServer(ctx context.Context) error {
	var version int
	var encoding string
	err := s.reader.QueryRowContext(ctx, `SELECT CAST(current_setting('server_version_num') AS BIGINT) / 10000, current_setting('server_encoding')`).Scan(&version, &encoding)
	switch {
	case err != nil:
		return err
	case version < minServer:
		return fmt.Errorf("it is PostgreSQL %d; use %d or later", version, minServer)
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("its encoding is %s; create it with ENCODING 'UTF8'", encoding)
	}
	return nil
}
