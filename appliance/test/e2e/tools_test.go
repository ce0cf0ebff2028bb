package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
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

func wheel(t *testing.T) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, content := range map[string]string{
		"greet.py":                     "WORD = 'from pip'\n",
		"greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
		"greet-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greet-1.0.dist-info/RECORD":   "",
	} {
		must(io.WriteString(must(w.Create(name))(t), content))(t)
	}
	check(t, w.Close())
	return out.String()
}

// deb returns a Debian package with a program and a script that runs at its install.
func deb(t *testing.T, control string) string {
	archive := "!<arch>\n"
	for _, member := range [][2]string{
		{"debian-binary", "2.0\n"},
		{"control.tar", string(must(harness.Tar(harness.File("./control", 0o644, control), harness.File("./postinst", 0o755, "#!/bin/sh\necho from apt >/etc/greeting\n")))(t))},
		{"data.tar", string(must(harness.Tar(harness.File("./usr/bin/greet", 0o755, "#!/bin/sh\ncat /etc/greeting\n")))(t))},
	} {
		archive += fmt.Sprintf("%-16s%-12d%-6d%-6d%-8d%-10d`\n%s", member[0], 0, 0, 0, 644, len(member[1]), member[1])
	}
	return archive
}

// The long tests do the same, and npm, against real package mirrors.
func TestOrdinaryToolsWorkThroughTheBroker(t *testing.T) {
	a, repos := harness.Shared(t), t.TempDir()
	git := func(args ...string) string {
		return strings.TrimSpace(string(must(exec.Command("git", append([]string{"-C", repos}, args...)...).Output())(t)))
	}
	git("init", "-q", "--bare", "-b", "main", "repo.git")
	backend := &cgi.Handler{Path: filepath.Join(git("--exec-path"), "git-http-backend"), Env: []string{"GIT_PROJECT_ROOT=" + repos, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent"}}
	harness.Serve(t, harness.Service, backend.ServeHTTP)

	const control = "Package: greet\nVersion: 1.0\nArchitecture: all\nMaintainer: none\nDescription: greets\n"
	pkg := deb(t, control)
	files := map[string]string{
		"/simple/greet/":              `<a href="/greet-1.0-py3-none-any.whl">greet-1.0-py3-none-any.whl</a>`,
		"/greet-1.0-py3-none-any.whl": wheel(t),
		"/apt/Packages":               fmt.Sprintf("%sFilename: greet.deb\nSize: %d\nSHA256: %x\n", control, len(pkg), sha256.Sum256([]byte(pkg))),
		"/apt/greet.deb":              pkg,
	}
	harness.Serve(t, harness.Packages, func(w http.ResponseWriter, r *http.Request) {
		if content, ok := files[r.URL.Path]; ok {
			fmt.Fprint(w, content)
		} else {
			http.NotFound(w, r)
		}
	})

	// Rules with methods make the broker end TLS, so each tool must trust its CA.
	policy := createPolicy(t, a,
		api.EgressRule{Host: harness.Packages, Methods: []string{"GET"}}, api.EgressRule{Host: harness.Service, Methods: []string{"GET", "POST"}})
	id := a.Sandbox(t, api.SandboxSpec{Template: python, EgressPolicies: []string{policy.ID}}).ID

	t.Run("git", func(t *testing.T) {
		a.Sh(t, id, "git clone -q https://"+harness.Service+"/repo.git && cd repo && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m 'from git' && git push -q origin HEAD:main")
		equal(t, "the pushed commit", git("--git-dir", "repo.git", "log", "--format=%s"), "from git")
	})
	t.Run("pip", func(t *testing.T) {
		equal(t, "the module", a.Sh(t, id, "pip install -q --disable-pip-version-check -i https://"+harness.Packages+"/simple greet && "+
			"python -c 'import greet, sys; print(greet.WORD, sys.version[:4])'"), "from pip 3.11")
	})
	t.Run("apt", func(t *testing.T) {
		equal(t, "the program", a.Sh(t, id, "rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] https://"+harness.Packages+"/apt /' >/etc/apt/sources.list && "+
			"apt-get update >&2 && apt-get install -y greet >&2 && greet"), "from apt")
	})
}
