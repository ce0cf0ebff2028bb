package clients

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// sshUser is a person with a home, and in it the output of `ingle ssh-config`.
type sshUser struct {
	*harness.Appliance
	home, config string
	sandbox      *api.Sandbox
	host         string
}

// newSSHUser keeps ingle and the key at a path that needs every kind of quoting.
func newSSHUser(t *testing.T, a *harness.Appliance, key string, sandbox *api.Sandbox) sshUser {
	u := sshUser{Appliance: a, home: t.TempDir(), sandbox: sandbox, host: sandbox.Name + ".ingle"}
	u.config = filepath.Join(u.home, "config")
	odd := filepath.Join(u.home, `it's "5%h" $PATH \\ #`)
	harness.Check(t, os.Mkdir(odd, 0o700))
	succeed(t, exec.Command("cp", harness.Bin("ingle"), odd))
	harness.Check(t, os.WriteFile(filepath.Join(odd, "key"), []byte(key), 0o600))
	describe := program(t, a, filepath.Join(odd, "ingle"), "ssh-config", "--api-key-file", "key")
	describe.Dir = odd
	harness.Check(t, os.WriteFile(u.config, []byte(succeed(t, describe)), 0o600))
	return u
}

// openSSH returns a run of ssh, scp or sftp, with no variable that leads to the appliance.
func (u sshUser) openSSH(t *testing.T, name string, args ...string) *exec.Cmd {
	return u.local(t, name, append([]string{"-F", u.config}, args...)...)
}

func (u sshUser) local(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env = u.home, []string{"HOME=" + u.home, "PATH=" + os.Getenv("PATH"), "TERM=vt220"}
	return cmd
}

// randomFile writes a file in the home, and returns its checksum.
func (u sshUser) randomFile(t *testing.T, name string, size int) string {
	content := make([]byte, size)
	_, _ = rand.Read(content)
	harness.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(u.home, name)), 0o755))
	harness.Check(t, os.WriteFile(filepath.Join(u.home, name), content, 0o644))
	return u.checksum(t, name)
}

func (u sshUser) checksum(t *testing.T, name string) string {
	return fmt.Sprintf("%x", sha256.Sum256(harness.Must(os.ReadFile(filepath.Join(u.home, name)))(t)))
}

// sshFails runs a command that must end with a code, and returns all that it printed.
func sshFails(t *testing.T, cmd *exec.Cmd, code int) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Errorf("%s: %v, want exit status %d\n%s", cmd, err, code, output)
	}
	return string(output)
}

// sshDialogue is a running command to type to and read from.
type sshDialogue struct {
	*exec.Cmd
	keys  io.Writer
	lines *bufio.Reader
}

func startSSHDialogue(t *testing.T, cmd *exec.Cmd) sshDialogue {
	d := sshDialogue{cmd, harness.Must(cmd.StdinPipe())(t), bufio.NewReader(harness.Must(cmd.StdoutPipe())(t))}
	cmd.Stderr = cmd.Stdout
	harness.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return d
}

// ask types some keys, and returns the next line that holds want.
func (d sshDialogue) ask(t *testing.T, keys, want string) string {
	t.Helper()
	defer time.AfterFunc(harness.Patience, func() { _ = d.Process.Kill() }).Stop()
	harness.Must(io.WriteString(d.keys, keys))(t)
	for seen := ""; ; {
		line, err := d.lines.ReadString('\n')
		if seen += line; strings.Contains(line, want) {
			return line
		} else if err != nil {
			t.Fatalf("no %q before %v:\n%s", want, err, seen)
		}
	}
}

func TestSSH(t *testing.T) {
	t.Parallel()
	a := harness.Shared(t)
	u := newSSHUser(t, a, a.APIKey, a.Sandbox(t, api.SandboxSpec{Name: "SSH-Box.ingle"}))
	a.Sh(t, u.sandbox.ID, `echo dev:x:1000:1000::/home/dev:/bin/ash >>/etc/passwd; mkdir -p /home/dev; chown 1000 /home/dev
		echo 'export PROFILE=read' >/home/dev/.profile
		echo on loopback >/tmp/page; httpd -p 127.0.0.1:7000 -h /tmp
		nc -ll -p 7001 -e wc -c >/dev/null 2>&1 &
		until netstat -ltn | grep -q :7001; do sleep 0.1; done`)
	t.Run("commands", u.testCommands)
	t.Run("terminal", u.testTerminal)
	t.Run("signal", u.testSignal)
	t.Run("files", u.testFiles)
	t.Run("forwarding", u.testForwarding)
	t.Run("port-forward", u.testPortForward)
	t.Run("pause", u.testPause)
	t.Run("token", u.testToken)
}

func (u sshUser) testCommands(t *testing.T) {
	var stderr strings.Builder
	cmd := u.openSSH(t, "ssh", "-o", "SetEnv=COLOUR=green", u.host, `echo $USER $PWD $COLOUR; echo oops >&2; exit 7`)
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output()
	harness.Equal(t, "stdout", string(stdout), "root /root green\n")
	harness.Equal(t, "stderr", stderr.String(), "oops\n")
	harness.Equal(t, "exit code", cmd.ProcessState.ExitCode(), 7)

	binary := make([]byte, 3<<20)
	_, _ = rand.Read(binary)
	cmd = u.openSSH(t, "ssh", "nobody@"+u.sandbox.ID+".ingle", "cat")
	cmd.Stdin = bytes.NewReader(binary)
	harness.Equal(t, "binary data came back", bytes.Equal(harness.Must(cmd.Output())(t), binary), true)

	harness.Contains(t, "an unknown user", sshFails(t, u.openSSH(t, "ssh", "ghost@"+u.host, "true"), 255), `the sandbox has no user "ghost"`)
	harness.Contains(t, "an unknown sandbox", sshFails(t, u.openSSH(t, "ssh", "ssh-none.ingle", "true"), 255), `"ssh-none"`)
	const otherKey = "KnownHostsCommand=/bin/echo %H ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	harness.Contains(t, "another host key", sshFails(t, u.openSSH(t, "ssh", "-o", otherKey, u.host, "true"), 255), "Host key verification failed")
	harness.Equal(t, "endless output", succeed(t, u.local(t, "sh", "-c", `ssh -F config "$0" yes | head -1`, u.host)), "y")

	cmd = program(t, u.Appliance, harness.Bin("ingle"), "ssh", "-t", "-o", "LogLevel=ERROR", "dev@"+u.sandbox.Name, "--", "echo $(id -u) $SHELL;", "exit 9")
	cmd.Env = append(cmd.Env, "HOME="+u.home)
	harness.Equal(t, "ingle ssh", sshFails(t, cmd, 9), "1000 /bin/ash\r\n")
}

func (u sshUser) testTerminal(t *testing.T) {
	cmd := u.openSSH(t, "ssh", "dev@"+u.host)
	terminal := harness.Must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 100}))(t)
	defer terminal.Close()
	shell := sshDialogue{cmd, terminal, bufio.NewReader(terminal)}
	shell.ask(t, "echo $0 $PROFILE $TERM $PWD $(stty size)\n", "-ash read vt220 /home/dev 30 100")
	harness.Check(t, pty.Setsize(terminal, &pty.Winsize{Rows: 40, Cols: 120}))
	shell.ask(t, `until [ "$(stty size)" = "40 120" ]; do :; done; sh -c 'echo re$0; exec sleep 999' sized`+"\n", "resized")
	shell.ask(t, "\x03", "^C")
	shell.ask(t, "exit\n", "closed")
	_ = cmd.Wait()
	harness.Equal(t, "exit code after Ctrl-C", cmd.ProcessState.ExitCode(), 130)
}

// testSignal uses Go's client, since OpenSSH's sends no signals.
func (u sshUser) testSignal(t *testing.T) {
	key, _, _, _, err := gossh.ParseAuthorizedKey([]byte(harness.Must(u.Client.SSHHostKey(t.Context()))(t).PublicKey))
	harness.Check(t, err)
	tunnel := harness.Must(u.Client.DialSSH(t.Context(), u.sandbox.ID))(t)
	defer tunnel.Close()
	harness.Check(t, tunnel.SetDeadline(time.Now().Add(harness.Patience)))
	conn, channels, requests, err := gossh.NewClientConn(tunnel, u.host, &gossh.ClientConfig{User: "dev", HostKeyCallback: gossh.FixedHostKey(key)})
	harness.Check(t, err)
	session := harness.Must(gossh.NewClient(conn, channels, requests).NewSession())(t)
	stdout := harness.Must(session.StdoutPipe())(t)
	harness.Check(t, session.Start("echo; exec sleep 999"))
	harness.Must(stdout.Read(make([]byte, 1)))(t)
	harness.Check(t, session.Signal(gossh.SIGTERM))
	harness.Contains(t, "the end", fmt.Sprint(session.Wait()), "status 143")
}

func (u sshUser) testFiles(t *testing.T) {
	const mib = 4 // more than a channel's window
	sum := u.randomFile(t, "large", mib<<20)
	for _, paths := range [][]string{{"large", "dev@" + u.host + ":~/a b"}, {"dev@" + u.host + ":a b", "large.back"}} {
		start := time.Now()
		succeed(t, u.openSSH(t, "scp", append([]string{"-s"}, paths...)...))
		t.Logf("scp %q: %.1f MiB/s", paths, mib/time.Since(start).Seconds())
	}
	harness.Equal(t, "checksum after scp", u.checksum(t, "large.back"), sum)

	sum = u.randomFile(t, "tree/sub/small", 100_000)
	sftp := u.openSSH(t, "sftp", "-b", "-", "dev@"+u.host)
	sftp.Stdin = strings.NewReader("put -r tree\nrename tree moved\nchmod 600 moved/sub/small\nls -l moved/sub\nget -r moved tree.back\n-put large /etc/large\n")
	harness.Contains(t, "sftp", succeed(t, sftp), "-rw-------", " dev ", "Permission denied")
	harness.Equal(t, "checksum after sftp", u.checksum(t, "tree.back/sub/small"), sum)
	harness.Contains(t, "in the guest", u.Sh(t, u.sandbox.ID, "cd /home/dev; sha256sum moved/sub/small; stat -c '%u %s' 'a b'"), sum, fmt.Sprint("1000 ", mib<<20))
}

// sshExchange sends a request, ends its own stream, and returns the answer.
func sshExchange(t *testing.T, conn net.Conn, request string) string {
	defer conn.Close()
	harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	// A refused connection may fail at any step, and its answer is empty.
	_, _ = io.WriteString(conn, request)
	_ = conn.(interface{ CloseWrite() error }).CloseWrite()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

const sshGetPage = "GET /page HTTP/1.0\r\n\r\n"

func (u sshUser) testForwarding(t *testing.T) {
	free := harness.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	harness.Check(t, free.Close())
	open, elsewhere, socks := filepath.Join(u.home, "open"), filepath.Join(u.home, "elsewhere"), free.Addr().String()
	ssh := startSSHDialogue(t, u.openSSH(t, "ssh", "-L", open+":localhost:7000", "-L", elsewhere+":"+harness.Service+":443", "-D", socks, u.host, "cat"))
	ssh.ask(t, "ready\n", "ready")
	harness.Contains(t, "through -L", sshExchange(t, harness.Must(net.Dial("unix", open))(t), sshGetPage), "on loopback")
	conn := harness.Must(harness.Must(proxy.SOCKS5("tcp", socks, nil, proxy.Direct))(t).Dial("tcp", "127.0.0.1:7001"))(t)
	harness.Equal(t, "through -D", sshExchange(t, conn, "12345"), "5\n")
	harness.Equal(t, "from elsewhere", sshExchange(t, harness.Must(net.Dial("unix", elsewhere))(t), sshGetPage), "")
	ssh.ask(t, "", "only the sandbox's own ports are forwarded")

	forwarding := []string{"ssh", "-F", u.config, "-A", "-R", "7002:" + open, u.host, `echo "agent=$SSH_AUTH_SOCK, ports=$(netstat -ltn | grep -c :7002)"`}
	harness.Contains(t, "forwardings", succeed(t, u.local(t, "ssh-agent", append([]string{"-a", filepath.Join(u.home, "agent")}, forwarding...)...)),
		"agent=, ports=0", "remote forwarding is refused", "agent forwarding is refused")
}

func (u sshUser) testPortForward(t *testing.T) {
	forward := startSSHDialogue(t, u.CLI(t, "port-forward", u.sandbox.Name, "0:7000", "0:7001", "0:7002"))
	local := map[int]string{}
	for _, port := range []int{7000, 7001, 7002} {
		local[port] = strings.Fields(forward.ask(t, "", fmt.Sprint(u.sandbox.Name, ":", port)))[0]
	}
	dial := func(port int) net.Conn { return harness.Must(net.Dial("tcp", local[port]))(t) }
	harness.Contains(t, "the address", local[7000], "127.0.0.1:")
	harness.Equal(t, "from a closed port", sshExchange(t, dial(7002), sshGetPage), "")
	forward.ask(t, "", "nothing in the sandbox is listening on port 7002")
	harness.Contains(t, "from the guest's loopback", sshExchange(t, dial(7000), sshGetPage), "on loopback")
	harness.Equal(t, "after a half-close", sshExchange(t, dial(7001), strings.Repeat("x", 100_000)), "100000\n")
	harness.Check(t, forward.Process.Signal(syscall.SIGINT))
	harness.Check(t, forward.Wait())
}

func (u sshUser) testPause(t *testing.T) {
	shell := startSSHDialogue(t, u.openSSH(t, "ssh", u.host, "sh"))
	shell.ask(t, "kept=before; echo $kept\n", "before")
	harness.Must(u.Client.PauseSandbox(t.Context(), u.sandbox.ID))(t)
	harness.Must(io.WriteString(shell.keys, "typed=during\n"))(t)
	harness.Equal(t, "a paused sandbox", succeed(t, u.openSSH(t, "ssh", u.host, "echo awake")), "awake")
	shell.ask(t, "echo $kept $typed after\n", "before during after")
}

func (u sshUser) testToken(t *testing.T) {
	other := u.Sandbox(t, api.SandboxSpec{Name: "ssh-other"})
	token := harness.Must(u.Client.CreateToken(t.Context(), u.sandbox.ID, api.TokenRequest{}))(t)
	holder := newSSHUser(t, u.Appliance, string(token.Token), u.sandbox)
	harness.Contains(t, "another sandbox", sshFails(t, holder.openSSH(t, "ssh", other.Name+".ingle", "true"), 255), "token")

	session := startSSHDialogue(t, holder.openSSH(t, "ssh", u.host, "echo pid $$; exec sleep 999"))
	pid := strings.Fields(session.ask(t, "", "pid"))[1]
	harness.Eventually(t, "the audit trail has the command and its token", func() bool {
		events := harness.Must(u.Client.AuditPage(t.Context(), api.AuditFilter{Sandbox: u.sandbox.ID, Kinds: []string{api.AuditCommand}}, "", 100))(t).Items
		return slices.ContainsFunc(events, func(e api.AuditEvent) bool {
			return e.TokenID == token.ID && slices.Contains(e.Args, "echo pid $$; exec sleep 999")
		})
	})
	harness.Check(t, u.Client.RevokeToken(t.Context(), u.sandbox.ID, token.ID))
	t.Log(session.ask(t, "", "ingle: the tunnel was cut"))
	_ = session.Wait()
	harness.Equal(t, "exit code after the revocation", session.ProcessState.ExitCode(), 255)
	harness.Eventually(t, "the command is killed", func() bool { return u.Sh(t, u.sandbox.ID, "ls /proc | grep -x "+pid+" || true") == "" })
}

// TestSSHWithToolsInTheImage covers what runs a program of the image's at the far end.
func TestSSHWithToolsInTheImage(t *testing.T) {
	t.Parallel()
	a := harness.Shared(t)
	u := newSSHUser(t, a, a.APIKey, a.Sandbox(t, api.SandboxSpec{Name: "ssh-tools", Template: "code-interpreter"}))
	sum := u.randomFile(t, "tree/sub/file", 2<<20)

	succeed(t, u.local(t, "rsync", "-a", "-e", "ssh -F config", "tree/", u.host+":/workspace/tree"))
	succeed(t, u.openSSH(t, "scp", "-O", "-r", u.host+":/workspace/tree", "second"))
	succeed(t, u.openSSH(t, "scp", "-O", "-r", "second", u.host+":third"))
	succeed(t, u.local(t, "rsync", "-a", "-e", "ssh -F config", u.host+":third/", "fourth"))
	harness.Equal(t, "checksum after rsync and scp -O, each both ways", u.checksum(t, "fourth/sub/file"), sum)

	login := u.openSSH(t, "ssh", "-T", u.host)
	login.Stdin = strings.NewReader("echo $0; sha256sum /workspace/tree/sub/file\n")
	harness.Contains(t, "a login shell with no terminal", succeed(t, login), "-bash", sum)
}
