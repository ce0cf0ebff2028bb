package acceptance_test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// TestExamples runs alone, as it serves host names that other tests may want.
func TestExamples(t *testing.T) {
	e := examples{Appliance: harness.Shared(t), githubToken: "ghp_" + rand.Text(), modelKey: "sk-ant-" + rand.Text(), repos: t.TempDir()}
	e.serveGit(t)
	harness.Serve(t, harness.Anthropic, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != e.modelKey {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, "the model answers")
	})

	tests := map[string]func(*testing.T, *project){
		"workspaces": e.workspaces, "coding-agent": e.codingAgent, "experiments": e.experiments, "modules/workspace": e.module,
		"teams": e.teams,
	}
	for _, pattern := range []string{"*/main.tf", "modules/*/main.tf"} {
		for _, file := range must(fs.Glob(os.DirFS(examplesDir), pattern))(t) {
			name := filepath.Dir(file)
			if name == "quickstart" || name == "agno" { // `make demo` and `make test-clients` apply them
				continue
			}
			t.Run(name, func(t *testing.T) {
				if tests[name] == nil {
					t.Fatal("this example has no test")
				}
				t.Parallel()
				tests[name](t, e.open(t, name))
			})
		}
	}
}

const examplesDir = "../../examples"

type examples struct {
	*harness.Appliance
	githubToken, modelKey string
	// repos holds what the Git server serves.
	repos string
}

// open returns a project in a copy of an example, without what a run has left in it.
func (e examples) open(t *testing.T, name string) *project {
	p := newProject(t, e.Appliance)
	err := fs.WalkDir(os.DirFS(examplesDir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".terraform":
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(p.dir, path), 0o700)
		case !strings.Contains(path, ".tfstate") && !strings.Contains(path, ".tfvars") && entry.Name() != ".terraform.lock.hcl":
			p.write(path, string(must(os.ReadFile(filepath.Join(examplesDir, path)))(t)))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	p.dir = filepath.Join(p.dir, name)
	p.set("template", "code-interpreter")
	return p
}

func (e examples) git(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(string(must(exec.Command("git", append([]string{"-C", e.repos}, args...)...).Output())(t)))
}

// serveGit serves the repositories acme/app and acme/payroll, to the real token only.
func (e examples) serveGit(t *testing.T) {
	e.git(t, "init", "-q", "-b", "main", "first")
	e.git(t, "-C", "first", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-q", "--allow-empty", "-m", "private work")
	e.git(t, "clone", "-q", "--bare", "first", "acme/app.git")
	e.git(t, "clone", "-q", "--bare", "first", "acme/payroll.git")
	backend := &cgi.Handler{
		Path: filepath.Join(e.git(t, "--exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + e.repos, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent"},
	}
	harness.Serve(t, harness.GitHubGit, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != e.githubToken {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
}

func (e examples) prints(t *testing.T, sandbox, script, want string) {
	t.Helper()
	if got := e.Sh(t, sandbox, script); got != want {
		t.Errorf("in %s, %s\nprinted %q, want %q", sandbox, script, got, want)
	}
}

func (e examples) arePaused(t *testing.T, sandboxes ...string) {
	t.Helper()
	for _, name := range sandboxes {
		if state := must(e.Client.GetSandbox(t.Context(), name))(t).State; state != api.SandboxPaused {
			t.Errorf("%s is %s", name, state)
		}
	}
}

// finish checks that the sandbox's environment and the state have no credential,
// that the plan is empty, and that destroy removes the sandbox.
func (e examples) finish(t *testing.T, p *project, sandbox string) {
	t.Helper()
	held := e.Sh(t, sandbox, "env") + string(must(os.ReadFile(filepath.Join(p.dir, "terraform.tfstate")))(t))
	if strings.Contains(held, e.githubToken) || strings.Contains(held, e.modelKey) {
		t.Error("the sandbox or the state has a real credential")
	}
	p.settled()
	p.destroy()
	if _, err := e.Client.GetSandbox(t.Context(), sandbox); !api.HasCode(err, api.CodeNotFound) {
		t.Errorf("%s outlived destroy: %v", sandbox, err)
	}
}

func (e examples) workspaces(t *testing.T, p *project) {
	p.set("repository", "acme/app")
	p.set("github_token", e.githubToken)
	p.set("engineers", `["ada", "grace"]`)
	p.run("get")
	p.apply()
	e.arePaused(t, "workspace-ada", "workspace-grace")
	want := must(e.Client.GetPreview(t.Context(), "workspace-ada", 3000))(t)
	if got := p.outputs()["previews"].(map[string]any)["ada"]; got != want.URL || want.Access != api.PreviewPrivate {
		t.Errorf("the output has the URL %v, and the preview is %+v", got, want)
	}
	e.prints(t, "workspace-ada", "git -C /workspace/app log --format=%s", "private work")

	p.set("engineers", `["grace"]`)
	p.apply().did(actions{`module.workspace["ada"].ingle_sandbox.this`: "delete", `ingle_preview.app["ada"]`: "delete"})
	e.prints(t, "workspace-grace", "git -C /workspace/app log --format=%s", "private work")
	e.finish(t, p, "workspace-grace")
}

func (e examples) codingAgent(t *testing.T, p *project) {
	const name = "coding-agent"
	p.set("repository", "acme/app")
	p.set("github_token", e.githubToken)
	p.set("anthropic_api_key", e.modelKey)
	p.apply()
	e.prints(t, name, `curl -sS -H "X-Api-Key: $ANTHROPIC_API_KEY" -d {} https://api.anthropic.com/v1/messages`, "the model answers")
	e.Sh(t, name, "git commit -q --allow-empty -m fixed && git push -q origin HEAD:fix")
	if got := e.git(t, "--git-dir", "acme/app.git", "log", "--format=%s", "fix"); got != "fixed\nprivate work" {
		t.Errorf("the server's branch has the commits %q", got)
	}
	e.prints(t, name, "git ls-remote https://github.com/acme/payroll.git 2>&1 | grep -c 'not in scope'", "1")
	e.prints(t, name, "curl -s -o /dev/null -w '%{http_code}' http://"+harness.Other, "403")
	e.finish(t, p, name)
}

func (e examples) experiments(t *testing.T, p *project) {
	p.set("rates", "{ slow = 0.001, fast = 0.1 }")
	p.apply()
	e.arePaused(t, "experiment-base", "experiment-slow", "experiment-fast")
	// The data is random, so the same hash shows that it was made once.
	data := e.Sh(t, "experiment-slow", "sha256sum data.json")
	e.prints(t, "experiment-fast", "sha256sum data.json", data)
	e.prints(t, "experiment-slow", `grep -c '^rate=0.001 slope=0\.' result`, "1")
	e.prints(t, "experiment-fast", `grep -c '^rate=0.1 slope=[23]\.' result`, "1")
	e.finish(t, p, "experiment-fast")
}

func (e examples) teams(t *testing.T, p *project) {
	key := api.NewKey()
	p.set("repository", "acme/app")
	p.set("github_token", e.githubToken)
	p.set("ada_key_sha256", api.KeyDigest(key))
	p.apply()
	ada := signedIn(t, e.Appliance, key)
	harness.Equal(t, "the owner of her workspace", must(ada.GetSandbox(t.Context(), "workspace-ada"))(t).OwnerName, "ada@example.com")
	harness.Equal(t, "the owner of the secret that she is granted", must(ada.GetSecret(t.Context(), "github"))(t).OwnerName, "default/operator")
	p.settled()
	p.destroy()
	if _, err := e.Client.GetTeam(t.Context(), "payments"); !api.HasCode(err, api.CodeNotFound) {
		t.Errorf("the team outlived destroy: %v", err)
	}
}

func (e examples) module(t *testing.T, p *project) {
	p.run("test", "-no-color", "-var", "template="+e.Tiny(t)).said("[1-9] passed, 0 failed")
	if _, err := e.Client.GetSandbox(t.Context(), "workspace-module-test"); !api.HasCode(err, api.CodeNotFound) {
		t.Errorf("the test's sandbox is left: %v", err)
	}
}
