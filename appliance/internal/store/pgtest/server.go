// Package pgtest runs PostgreSQL for tests, from the initdb and postgres on PATH.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Server is a PostgreSQL server. Its collation is not bytewise, and its databases
// belong to a user with no privileges, as in a managed service. It goes, with its
// files, when the process that started it does.
type Server struct {
	// Address is where it listens, if anywhere but on a Unix socket.
	Address netip.AddrPort
	// Launch, if set, takes the place of cmd.Start, as to enter a network namespace first.
	Launch func(cmd *exec.Cmd) error

	dir, password string
	// Each of these processes acts when its input ends.
	remover, running *watcher
}

type watcher struct {
	input io.Closer
	cmd   *exec.Cmd
}

func watch(cmd *exec.Cmd, launch func(*exec.Cmd) error) (*watcher, error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if launch == nil {
		launch = (*exec.Cmd).Start
	}
	// An interrupt from the terminal must leave it to do its work.
	cmd.SysProcAttr.Setpgid = true
	if err := launch(cmd); err != nil {
		return nil, err
	}
	return &watcher{input, cmd}, nil
}

func (w *watcher) end() {
	if w != nil {
		_ = w.input.Close()
		_ = w.cmd.Wait() // a server that is told to quit has no status worth reading
	}
}

// command makes root take itself for nobody, since PostgreSQL refuses root.
func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{}
	if os.Geteuid() == 0 {
		nobody := []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 0, Size: 1}}
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWIPC, UidMappings: nobody, GidMappings: nobody}
	}
	return cmd
}

func (s *Server) create() (err error) {
	if s.dir, err = os.MkdirTemp("", "ingle-postgres-"); err != nil {
		return err
	}
	s.password = rand.Text()
	if s.remover, err = watch(s.command("sh", "-c", `read _; rm -rf "$0" || { sleep 2; rm -rf "$0"; }`, s.dir), nil); err != nil {
		return err
	}
	out, err := s.command("initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "--locale-provider=icu", "--icu-locale=en-US-u-ka-shifted",
		"--auth=trust", "--username=postgres", "data").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w; the make targets install PostgreSQL 15 or later, and put it on their PATH\n%s", err, out)
	}
	return os.WriteFile(filepath.Join(s.dir, "data", "pg_hba.conf"), []byte("local all postgres trust\nlocal all all password\nhost all all all scram-sha-256\n"), 0o600)
}

func (s *Server) port() string {
	if s.Address.IsValid() {
		return strconv.Itoa(int(s.Address.Port()))
	}
	return "5432"
}

// Start starts the server, or starts it again after Crash, and waits until it answers.
func (s *Server) Start() error {
	first := s.dir == ""
	if first {
		if err := s.create(); err != nil {
			return err
		}
	}
	host := ""
	if s.Address.IsValid() {
		host = s.Address.Addr().String()
	}
	var err error
	s.running, err = watch(s.command("sh", "-c", `postgres "$@" >log 2>&1 & read _; kill -QUIT $!; wait`, "sh", "-D", "data", "-h", host, "-p", s.port(), "-k", s.dir,
		"-F", "-c", "dynamic_shared_memory_type=mmap", "-c", "shared_buffers=32MB", "-c", "max_connections=200", "-c", "jit=off"), s.Launch)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); s.Exec("SELECT 1") != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("PostgreSQL did not start:\n" + s.Log())
		}
	}
	if first {
		return s.Exec("CREATE USER ingle PASSWORD '" + s.password + "'")
	}
	return nil
}

// Crash stops the server at once, and keeps its files.
func (s *Server) Crash() {
	s.running.end()
	s.running = nil
}

// Close stops the server and removes its files.
func (s *Server) Close() {
	s.Crash()
	s.remover.end()
}

// Log returns what the server has said since it last started.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // it may have said nothing
	return string(log)
}

// Exec runs a statement as the superuser.
func (s *Server) Exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.SuperuserURL())
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, statement).Close(), conn.Close(ctx))
}

// SuperuserURL returns that of the database "postgres".
func (s *Server) SuperuserURL() string { return "postgres://postgres@/postgres?" + s.socket() }

func (s *Server) socket() string { return url.Values{"host": {s.dir}, "port": {s.port()}}.Encode() }

// NewDatabase makes an empty database, and returns its URL.
func (s *Server) NewDatabase() (string, error) {
	name := "test_" + strings.ToLower(rand.Text())
	u := url.URL{Scheme: "postgres", User: url.UserPassword("ingle", s.password), Path: "/" + name, RawQuery: s.socket()}
	if s.Address.IsValid() {
		u.Host, u.RawQuery = s.Address.String(), "sslmode=disable"
	}
	return u.String(), s.Exec("CREATE DATABASE " + name + " OWNER ingle STRATEGY FILE_COPY")
}

var common = sync.OnceValues(func() (*Server, error) {
	s := &Server{}
	return s, s.Start()
})

// URL returns that of an empty database, on a server that a test binary's tests share.
func URL(t testing.TB) string {
	t.Helper()
	s, err := common()
	if err != nil {
		t.Fatal(err)
	}
	database, err := s.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	return database
}
