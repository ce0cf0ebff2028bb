package tools

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// The broker passes these protocols through, so the guest has its own credentials.
const (
	sshPort      = 22
	postgresPort = 5432
)

// accept handles each connection to a port of the upstream until the test ends.
func accept(t *testing.T, port uint16, handle func(net.Conn)) {
	listener := harness.Listen(t, port)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

// catOverSSH answers one session with its own input. The client reports any failure.
func catOverSSH(conn net.Conn, config *ssh.ServerConfig) {
	server, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		session, requests, err := offer.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			_ = request.Reply(true, nil)
			if request.Type == "exec" {
				_, _ = io.Copy(session, session)
				_, _ = session.SendRequest("exit-status", false, make([]byte, 4))
				_ = session.Close()
			}
		}
	}
	_ = server.Wait()
}

func (g *guest) ssh(t *testing.T) {
	newKey := func() (ed25519.PrivateKey, ssh.Signer) {
		_, key, err := ed25519.GenerateKey(nil)
		check(t, err)
		return key, must(ssh.NewSignerFromKey(key))(t)
	}
	userKey, user := newKey()
	_, host := newKey()
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), user.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(host)
	accept(t, sshPort, func(conn net.Conn) { catOverSSH(conn, config) })
	g.write(t, "/root/.ssh/id_ed25519", "600", bytes.NewReader(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(userKey, ""))(t))))
	g.write(t, "/root/.ssh/known_hosts", "600", strings.NewReader(harness.Other+" "+string(ssh.MarshalAuthorizedKey(host.PublicKey()))))

	g.prints(t, "seq 100000 | ssh "+harness.Other+" cat | tail -n 1", "100000")
	g.fails(t, "ssh "+harness.Service+" cat", "ingle: ", fmt.Sprintf("{ host = %q, ports = [22] }", harness.Service))
}

// notRoot returns a command that takes itself for nobody, since PostgreSQL
// refuses to run as root. It can still reach root's files, and its shared
// memory goes when it does.
func notRoot(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	nobody := []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 0, Size: 1}}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWIPC, UidMappings: nobody, GidMappings: nobody}
	return cmd
}

func servePostgres(t *testing.T, password string) {
	dir := t.TempDir()
	data, passwordFile := filepath.Join(dir, "data"), filepath.Join(dir, "password")
	check(t, os.WriteFile(passwordFile, []byte(password), 0o600))
	if out, err := notRoot("initdb", "--no-sync", "--no-locale", "--auth", "scram-sha-256", "--username", "agent", "--pwfile", passwordFile, data).CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v; run `make test-tools`\n%s", err, out)
	}
	daemon(t, notRoot("postgres", "-D", data, "-h", "127.0.0.1", "-p", "5432", "-k", "", "-c", "dynamic_shared_memory_type=mmap"), func() bool {
		state, _ := os.ReadFile(filepath.Join(data, "postmaster.pid")) // missing at first
		return bytes.Contains(state, []byte("\nready"))
	})
	accept(t, postgresPort, func(conn net.Conn) {
		server, err := net.Dial("tcp", "127.0.0.1:5432")
		if err != nil {
			return // psql reports it
		}
		defer server.Close()
		go func() { _, _ = io.Copy(server, conn) }()
		_, _ = io.Copy(conn, server)
	})
}

func (g *guest) psql(t *testing.T) {
	password := rand.Text()
	servePostgres(t, password)
	psql := func(host string) string {
		return "psql -At -c 'select current_user, 6 * 7' postgres://agent:" + password + "@" + host + "/postgres"
	}
	g.prints(t, psql(harness.Other), "agent|42")
	g.fails(t, psql(harness.Service), "FATAL:  ingle: ", fmt.Sprintf("{ host = %q, ports = [5432] }", harness.Service))
}
