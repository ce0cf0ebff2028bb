package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// NotRoot returns a command that takes itself for nobody, since PostgreSQL
// refuses to run as root. It can still reach root's files, and its shared
// memory goes when it does.
func NotRoot(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	nobody := []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 0, Size: 1}}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWIPC, UidMappings: nobody, GidMappings: nobody}
	return cmd
}

// FleetDatabase is the name of the database that a Fleet's hosts use.
const FleetDatabase = "ingle"

// Database is a PostgreSQL server on a fleet's network.
type Database struct {
	dir    string
	server *exec.Cmd
}

func startDatabase() (*Database, error) {
	dir, err := scratch("postgres")
	if err != nil {
		return nil, err
	}
	if out, err := NotRoot("initdb", "--no-sync", "--no-locale", "--encoding", "UTF8", "--username", "ingle", dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w; run `make test-fleet`\n%s", err, out)
	}
	if err := os.WriteFile(filepath.Join(dir, "pg_hba.conf"), []byte("host all all all trust\n"), 0o600); err != nil {
		return nil, err
	}
	d := &Database{dir: dir}
	if err := d.start(nil); err != nil {
		return nil, err
	}
	return d, d.create(FleetDatabase)
}

func (d *Database) start(settings []string) error {
	d.server = NotRoot("postgres", "-D", d.dir, "-h", DatabaseParty.String(), "-k", "", "-c", "dynamic_shared_memory_type=mmap")
	for _, setting := range settings {
		d.server.Args = append(d.server.Args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(d.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	d.server.Stderr = log
	if err := d.server.Start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		if state, _ := os.ReadFile(filepath.Join(d.dir, "postmaster.pid")); bytes.Contains(state, []byte("\nready")) { // missing at first
			return nil
		}
	}
	out, err := os.ReadFile(log.Name())
	return errors.Join(fmt.Errorf("PostgreSQL did not start:\n%s", out), err)
}

func (d *Database) create(name string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, d.URL("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize())
	return errors.Join(err, conn.Close(ctx))
}

// URL returns that of one of the server's databases.
func (*Database) URL(name string) string {
	return "postgres://ingle@" + DatabaseParty.String() + "/" + name + "?sslmode=disable"
}

// Create makes an empty database, and returns its URL.
func (d *Database) Create(t testing.TB, name string) string {
	t.Helper()
	Check(t, d.create(name))
	return d.URL(name)
}

// Connect returns a connection that lasts until the test ends.
func (d *Database) Connect(t testing.TB, name string) *pgx.Conn {
	t.Helper()
	conn := Must(pgx.Connect(t.Context(), d.URL(name)))(t)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Stop shuts the server down, and ends its connections.
func (d *Database) Stop(t testing.TB) {
	t.Helper()
	Check(t, d.server.Process.Signal(syscall.SIGINT))
	Check(t, d.server.Wait())
	d.server = nil
}

// Start starts a stopped server, with settings as NAME=VALUE.
func (d *Database) Start(t testing.TB, settings ...string) {
	t.Helper()
	Check(t, d.start(settings))
}
