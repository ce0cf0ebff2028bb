// Package tools runs the programs that developers use, unchanged, in one guest.
// They call local servers that demand a credential which only the broker has.
package tools

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestTools(t *testing.T) {
	g := newGuest(t)
	t.Run("curl", g.curl)
	t.Run("python", g.python)
	t.Run("node", g.node)
	t.Run("openssl", g.openssl)
	t.Run("go", g.golang)
	t.Run("git", g.git)
	t.Run("pip", g.pip)
	t.Run("npm", g.npm)
	t.Run("apt", g.apt)
	t.Run("aws", g.aws)
	t.Run("ssh", g.ssh)
	t.Run("psql", g.psql)
	g.holdsNoCredential(t)
}

// guest is the sandbox that all the tools run in.
type guest struct {
	*harness.Appliance
	id string
	// hidden are the texts that it must never see.
	hidden map[string]bool
	// standIn is one of those that it has been given.
	standIn string
}

func newGuest(t *testing.T) *guest {
	a, ctx := harness.Shared(t), t.Context()
	archive, err := a.Client.UploadArchive(ctx, harness.Cached("tools.tar"))
	if err != nil {
		t.Fatalf("%v; run `make test-tools`", err)
	}
	template := must(a.Client.CreateTemplate(ctx, api.TemplateSpec{
		Name: "tools", FromArchive: "tools.tar", ArchiveSHA256: archive.SHA256, Size: api.Size{VCPU: 1, MemoryMiB: 768, DiskMiB: 1024},
	}))(t)
	must(a.Client.WaitTemplate(ctx, template.ID, nil))(t)
	sb := a.Sandbox(t, api.SandboxSpec{
		Template: template.ID,
		Egress: &api.EgressRules{Allow: []api.EgressRule{
			{Host: harness.GitHub}, {Host: harness.GitHubGit}, {Host: harness.Bucket}, {Host: harness.Packages},
			{Host: harness.Service, Ports: []int{443, grpcPort}},
			{Host: harness.Other, Ports: []int{sshPort, postgresPort}},
		}},
		// None of these is about trust or proxies.
		Env: map[string]string{"AWS_DEFAULT_REGION": "eu-west-1", "AWS_EC2_METADATA_DISABLED": "true", "PIP_BREAK_SYSTEM_PACKAGES": "1"},
	})
	return &guest{Appliance: a, id: sb.ID, hidden: map[string]bool{}}
}

// credential returns a new text that the guest must never see.
func (g *guest) credential() string {
	value := rand.Text()
	g.hidden[value] = true
	return value
}

// basic returns an Authorization header, which the guest must never see.
func (g *guest) basic(user, password string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	g.hidden[encoded] = true
	return "Basic " + encoded
}

// bind gives the guest a secret until the test ends.
func (g *guest) bind(t *testing.T, variable, value string, spec api.SecretSpec) (id, standIn string) {
	t.Helper()
	spec.Name = rand.Text()
	secret := must(g.Client.CreateSecret(t.Context(), api.SecretCreate{SecretSpec: spec, Value: api.SecretValue(value)}))(t)
	must(g.Client.AttachSecret(t.Context(), g.id, variable, secret.ID))(t)
	t.Cleanup(func() { must(g.Client.DetachSecret(context.Background(), g.id, variable))(t) })
	g.standIn = g.sh(t, "printenv "+variable)
	return secret.ID, g.standIn
}

func onHost(host, authType string) api.SecretSpec {
	return api.SecretSpec{Hosts: []string{host}, Auth: &api.SecretAuth{Type: authType}}
}

// demand passes on the requests that have one of some Authorization headers.
// It challenges those that have none, since some tools wait for that.
func demand(t *testing.T, next http.HandlerFunc, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		got := r.Header.Get("Authorization")
		if slices.Contains(headers, got) {
			next(w, r)
			return
		}
		if got != "" {
			t.Errorf("%s %s came with %q, which is not the real credential", r.Method, r.URL, got)
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func (g *guest) run(t *testing.T, script string) (code int, stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	var out, errOut bytes.Buffer
	process := must(g.Client.Start(ctx, g.id, api.StreamRequest{Command: api.Command{Command: "set -e; cd; " + script}}))(t)
	exit := must(process.Wait(&out, &errOut))(t)
	for text := range g.hidden {
		if strings.Contains(out.String()+errOut.String(), text) {
			t.Errorf("%s\nprinted a credential:\n%s%s", script, &out, &errOut)
		}
	}
	return exit.ExitCode, strings.TrimSpace(out.String()), errOut.String()
}

// sh runs a script that must succeed, and returns its output.
func (g *guest) sh(t *testing.T, script string) string {
	t.Helper()
	code, stdout, stderr := g.run(t, script)
	if code != 0 {
		t.Fatalf("%s\nexited with %d:\n%s\n%s", script, code, stdout, stderr)
	}
	return stdout
}

// prints runs a script that must succeed and print these lines.
func (g *guest) prints(t *testing.T, script string, lines ...string) {
	t.Helper()
	equal(t, script, g.sh(t, script), strings.Join(lines, "\n"))
}

// fails runs a script that must fail, and say all of wants.
func (g *guest) fails(t *testing.T, script string, wants ...string) {
	t.Helper()
	code, stdout, stderr := g.run(t, script)
	said := stdout + stderr
	if code == 0 || slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(said, want) }) {
		t.Errorf("%s\nexited with %d, want a failure that says %q:\n%s", script, code, wants, said)
	} else {
		t.Logf("refused with: %s", strings.TrimSpace(said))
	}
}

func (g *guest) write(t *testing.T, path, mode string, content io.Reader) {
	t.Helper()
	must(g.Client.WriteFile(t.Context(), g.id, path, mode, content))(t)
}

// install copies a program into the guest's PATH.
func (g *guest) install(t *testing.T, path string) {
	t.Helper()
	file := must(os.Open(path))(t)
	defer file.Close()
	g.write(t, "/usr/local/bin/"+filepath.Base(path), "755", file)
}

// holdsNoCredential searches the guest's whole memory and disk.
func (g *guest) holdsNoCredential(t *testing.T) {
	g.PutAway(t, g.id)
	holders := func(texts ...string) string {
		out, err := exec.Command("grep", "-rlaF", "-e", strings.Join(texts, "\n"), filepath.Join(g.DataDir, "sandboxes", g.id)).Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
			check(t, err)
		}
		return string(out)
	}
	if g.standIn == "" {
		return // the tools that were picked use no secret
	}
	if holders(g.standIn) == "" {
		t.Error("the search does not find even a stand-in")
	}
	equal(t, "the files that hold a credential", holders(slices.Collect(maps.Keys(g.hidden))...), "")
}

// daemon runs a server on the host until the test ends, and shows its output
// if the test fails. It returns once ready does.
func daemon(t *testing.T, cmd *exec.Cmd, ready func() bool) {
	t.Helper()
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &out, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run `make test-tools`", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its output says why
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		if <-exited; t.Failed() {
			t.Logf("the output of %s ends:\n%s", cmd.Path, out.Bytes()[max(0, out.Len()-3000):])
		}
	})
	harness.Eventually(t, cmd.Path+" is ready", func() bool {
		select {
		case <-exited:
			t.Fatalf("%s ended", cmd.Path)
		default:
		}
		return ready()
	})
}

// must(f())(t) fails the test if f does.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
