package clients

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// diverted returns a command that runs a program under `ingle compat run`.
func diverted(t testing.TB, a *harness.Appliance, command ...string) *exec.Cmd {
	return program(t, a, harness.Bin("ingle"), append([]string{"compat", "run", "--"}, command...)...)
}

// servePage has a tiny sandbox serve a page, in public, on port 8000.
func servePage(t testing.TB, a *harness.Appliance, sandbox, page string) {
	a.Sh(t, sandbox, "mkdir /www && echo "+page+" >/www/index.html && httpd -p 8000 -h /www")
	harness.Must(a.Client.PutPreview(t.Context(), sandbox, 8000, api.PreviewSpec{Access: api.PreviewPublic}))(t)
}

func TestSuperserveSDKs(t *testing.T) {
	t.Parallel()
	a := harness.Shared(t)
	harness.Serve(t, harness.Service, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "a key of %d bytes", len(r.Header.Get("X-Key")))
	})
	declared := a.Sandbox(t, api.SandboxSpec{
		Name: "superserve-declared", Egress: &api.EgressRules{Allow: []api.EgressRule{{Host: harness.Service, Methods: []string{"GET"}}}},
	})
	servePage(t, a, declared.ID, "declared")
	snapshot := harness.Must(a.Client.CreateSnapshot(t.Context(), api.SnapshotSpec{Sandbox: declared.ID}))(t)
	env := []string{
		"TINY=" + a.Tiny(t), "IMAGE=" + harness.Registry(t), "SERVICE=" + harness.Service, "DECLARED=" + declared.Name, "SNAPSHOT=" + snapshot.ID,
		"NO_PROXY=*", "no_proxy=localhost,.ai",
	}

	for _, sdk := range []struct{ name, program, script, passed string }{
		{"python", installed("venv", "bin", "python"), "testdata/superserve/surface.py", "\nOK"},
		{"node", "node", nodeScript(t, "testdata/superserve/surface.mjs"), "pass 8"},
	} {
		t.Run(sdk.name, func(t *testing.T) {
			cmd := diverted(t, a, sdk.program, sdk.script)
			cmd.Env = append(cmd.Env, env...)
			harness.Contains(t, "the report", succeed(t, cmd), sdk.passed)
		})
	}
}

// A client that loses the proxy must fail before it has anything to send to the vendor.
func TestSuperserveClientsThatEscape(t *testing.T) {
	t.Parallel()
	a := harness.Shared(t)
	python := installed("venv", "bin", "python")
	for name, c := range map[string]struct {
		command []string
		want    string
	}{
		"its key works only through the proxy": {
			[]string{python, "-c", "import superserve; superserve.Sandbox.list(base_url='" + a.Endpoint + "')"}, "AuthenticationError",
		},
		"python without the proxy": {
			[]string{"env", "-u", "https_proxy", "-u", "HTTPS_PROXY", python, "-c", "import superserve; superserve.Sandbox.list()"},
			"keeps api.superserve.invalid from being reached directly",
		},
		"a WebSocket library that ignores proxies": {
			[]string{python, "-c", "import websockets.sync.client as c; c.connect('wss://boxd-1.sandbox.superserve.ai', proxy=None)"},
			"keeps boxd-1.sandbox.superserve.ai from being reached directly",
		},
		"node without TLS":         {[]string{"node", "-e", "fetch('http://sandbox.superserve.ai')"}, "keeps sandbox.superserve.ai from being reached directly"},
		"node without its preload": {[]string{"env", "-u", "NODE_OPTIONS", "node", "-e", "fetch(process.env.SUPERSERVE_BASE_URL)"}, "getaddrinfo"},
	} {
		t.Run(name, func(t *testing.T) {
			output, err := diverted(t, a, c.command...).CombinedOutput()
			if err == nil {
				t.Errorf("it succeeded:\n%s", output)
			}
			harness.Contains(t, "its output", string(output), c.want)
		})
	}
}

func TestSuperserveRunPassesOn(t *testing.T) {
	t.Parallel()
	a, temp := harness.Shared(t), t.TempDir()
	cmd := diverted(t, a, "sh", "-c", `trap 'echo terminated; exit 7' TERM; read line; echo "$line"; while sleep 0.1; do :; done`)
	cmd.Env, cmd.Stdin = append(cmd.Env, "TMPDIR="+temp), strings.NewReader("input\n")
	stdout := bufio.NewReader(harness.Must(cmd.StdoutPipe())(t))
	harness.Check(t, cmd.Start())
	harness.Equal(t, "the first line", harness.Must(stdout.ReadString('\n'))(t), "input\n")
	harness.Equal(t, "temporary directories while it runs", len(harness.Must(os.ReadDir(temp))(t)), 1)
	harness.Check(t, cmd.Process.Signal(syscall.SIGTERM))
	harness.Equal(t, "the rest", string(harness.Must(io.ReadAll(stdout))(t)), "terminated\n")
	_ = cmd.Wait() // its exit code is checked
	harness.Equal(t, "the exit code", cmd.ProcessState.ExitCode(), 7)
	harness.Equal(t, "temporary directories afterwards", len(harness.Must(os.ReadDir(temp))(t)), 0)

	wrongKey := diverted(t, a, "true")
	wrongKey.Env = append(wrongKey.Env, "INGLE_API_KEY=wrong")
	for want, cmd := range map[int]*exec.Cmd{
		125: wrongKey, 126: diverted(t, a, "/etc/passwd"), 127: diverted(t, a, "no-such-program"), 137: diverted(t, a, "sh", "-c", "kill -9 $$"),
	} {
		_ = cmd.Run() // likewise
		harness.Equal(t, cmd.String(), cmd.ProcessState.ExitCode(), want)
	}
}

func TestSuperserveRunDeliversCtrlCOnce(t *testing.T) {
	t.Parallel()
	const script = `
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGUSR1})
print("ready")
while True:
    print(signal.Signals(signal.sigwait({signal.SIGINT, signal.SIGUSR1})).name)`
	cmd := diverted(t, harness.Shared(t), installed("venv", "bin", "python"), "-c", script)
	terminal := harness.Must(pty.Start(cmd))(t)
	defer terminal.Close()
	lines := bufio.NewReader(terminal)
	expect := func(want string) {
		harness.Contains(t, "the next line", harness.Must(lines.ReadString('\n'))(t), want)
	}
	expect("ready")
	// A second SIGINT would come before the signal that is passed on after it.
	harness.Must(terminal.WriteString("\x03"))(t)
	expect("SIGINT")
	harness.Check(t, cmd.Process.Signal(syscall.SIGUSR1))
	expect("SIGUSR1")
	harness.Check(t, cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait() // its exit code is checked
	harness.Equal(t, "the exit code", cmd.ProcessState.ExitCode(), 128+int(syscall.SIGTERM))
}

func TestSuperserveRunKeepsAProgramsSettings(t *testing.T) {
	t.Parallel()
	a, dir := harness.Shared(t), t.TempDir()
	harness.Check(t, os.WriteFile(filepath.Join(dir, "sitecustomize.py"), []byte("mine = 'loaded'"), 0o644))
	python := diverted(t, a, installed("venv", "bin", "python"), "-c", "import sitecustomize; print(sitecustomize.mine)")
	python.Env = append(python.Env, "PYTHONPATH="+dir)
	harness.Equal(t, "its own sitecustomize", succeed(t, python), "loaded")

	// With this variable, Node 24 comes by HTTPS_PROXY.
	node := diverted(t, a, "node", "-e", "fetch('https://api.superserve.ai/health').then(r => console.log(process.title, r.statusText))")
	node.Env = append(node.Env, "NODE_USE_ENV_PROXY=1", "NODE_OPTIONS=--title=mine", "TMPDIR="+harness.Must(os.MkdirTemp(dir, `a "b"`))(t))
	harness.Contains(t, "Node's output", succeed(t, node), "mine OK")
}
