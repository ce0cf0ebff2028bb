package tools

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// whole reads a request's body first, since CGI must be told its length.
func whole(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		next.ServeHTTP(w, r)
	}
}

// The servers let both tokens do everything, so each refusal is the broker's.
func (g *guest) git(t *testing.T) {
	repos := t.TempDir()
	git := func(args ...string) string {
		return strings.TrimSpace(string(must(exec.Command("git", append([]string{"-C", repos}, args...)...).Output())(t)))
	}
	git("init", "-q", "--bare", "-b", "main", "acme/app.git")
	git("init", "-q", "--bare", "-b", "main", "acme/other.git")
	backend := &cgi.Handler{Path: filepath.Join(git("--exec-path"), "git-http-backend"), Env: []string{"GIT_PROJECT_ROOT=" + repos, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent"}}

	writer, reader := g.credential(), g.credential()
	scoped := func(access string) api.SecretSpec {
		return api.SecretSpec{Preset: "github", Scope: &api.SecretScope{Repositories: []string{"acme/app"}, Access: access}}
	}
	g.bind(t, "WRITER", writer, scoped(api.AccessWrite))
	g.bind(t, "READER", reader, scoped(api.AccessRead))
	server := harness.Serve(t, harness.GitHubGit, demand(t, whole(backend), g.basic("x-access-token", writer), g.basic("x-access-token", reader)))
	rest := harness.Serve(t, harness.GitHub, demand(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Method, " ", r.URL) }, "Bearer "+writer, "Bearer "+reader))
	remote := func(variable, repo string) string {
		return " https://x-access-token:$" + variable + "@" + harness.GitHubGit + "/acme/" + repo + ".git "
	}
	const commit = "git -c user.name=a -c user.email=a@example.com commit -q "

	// Over 1 MiB, git probes the server and then sends a body of unknown length.
	g.sh(t, "git clone -q"+remote("WRITER", "app")+"written; cd written; head -c 2000000 /dev/urandom >blob; git add blob; "+commit+"-m pushed; git push -q origin HEAD:main")
	g.sh(t, "git clone -q"+remote("READER", "app")+"read; cmp written/blob read/blob")
	g.fails(t, "cd read; "+commit+"--allow-empty -m refused; git push -q origin HEAD:main", "remote: ingle: ", `scope.access is "read"`)
	g.fails(t, "git clone -q"+remote("WRITER", "other"), "remote: ingle: ", "acme/other is not in scope.repositories")
	equal(t, "the commits on the server", git("--git-dir", "acme/app.git", "log", "--format=%s"), "pushed")
	for _, r := range server.Requests() {
		if r.Header.Get("Authorization") != "" && !strings.HasPrefix(r.URL.Path, "/acme/app.git/") {
			t.Errorf("a token was sent with %s", r.URL)
		}
	}

	call := func(variable, method, path string) string {
		return `curl -sS --fail-with-body -H "Authorization: Bearer $` + variable + `" -X ` + method + " https://" + harness.GitHub + path
	}
	g.prints(t, call("READER", "GET", "/repos/acme/app/issues"), "GET /repos/acme/app/issues")
	g.prints(t, call("WRITER", "POST", "/repos/acme/app/issues"), "POST /repos/acme/app/issues")
	g.fails(t, call("READER", "POST", "/repos/acme/app/issues"), "ingle: ", `scope.access is "read"`)
	g.fails(t, call("WRITER", "GET", "/repos/acme/other"), "ingle: ", "acme/other is not in scope.repositories")
	equal(t, "requests to the API", len(rest.Requests()), 2)
}
