package image

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/ingle-sh/ingle/templates"
)

// withSoftware returns a template with a package of each kind, and mirrors that
// have them and demand a password.
func withSoftware(t *testing.T) (templates.Builtin, Mirrors) {
	t.Helper()
	npm := filter(t, makeTar(t, map[string]string{"package/cli.js": "cli", "package/native": "native"}), "gzip")
	var conda bytes.Buffer
	outer := zip.NewWriter(&conda)
	for name, files := range map[string]map[string]string{
		"info-a.tar.zst": {"info/licenses/LICENSE": "licence", "info/index.json": "{}"},
		"pkg-a.tar.zst":  {"lib/liba.so": "library", "lib/modules/b": "module", "libexec/c": "unwanted"},
	} {
		member, err := outer.Create(name)
		check(t, err)
		_, err = member.Write(zstd.EncodeTo(nil, makeTar(t, files)))
		check(t, err)
	}
	check(t, outer.Close())

	served := map[string][]byte{"/npm/@a/b/-/b-1.tgz": npm, "/conda/linux-64/a-1.conda": conda.Bytes()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+password != "tokenhunter2" || served[r.URL.Path] == nil {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(served[r.URL.Path])
	}))
	t.Cleanup(server.Close)

	builtin, npmSum := tool, sha512.Sum512(npm)
	builtin.ImageHas, builtin.Files = []string{"runtime"}, templates.Files{"/etc/tool.conf": "settings"}
	builtin.Software = []templates.Software{
		{Name: "runtime", Files: templates.Files{"/opt/a/rc": "rc"}, Archives: []templates.Archive{{
			Conda: "linux-64/a-1.conda", Checksum: fmt.Sprintf("%x", sha256.Sum256(conda.Bytes())),
			Paths: map[string]string{"lib": "/opt/a/lib", "lib/modules": "/modules", "info/licenses": "/opt/a"},
		}}},
		{Name: "agent", Links: map[string]string{"/usr/bin/b": "/b/cli.js"}, Archives: []templates.Archive{{
			NPM: "@a/b/-/b-1.tgz", Checksum: "sha512-" + base64.StdEncoding.EncodeToString(npmSum[:]),
			Paths: map[string]string{"package": "/b", "package/native": "/b/bin/b"},
		}}},
	}
	base := "http://token:hunter2@" + server.Listener.Addr().String()
	return builtin, Mirrors{Conda: base + "/conda/", NPM: base + "/npm"}
}

func wantFiles(t *testing.T, img *Image, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for _, layer := range img.Layers {
		maps.Copy(got, readTar(t, readFile(t, layer)))
	}
	if !maps.Equal(got, want) {
		t.Errorf("the image has %q, want %q", got, want)
	}
}

func TestSoftwareIsInstalledOnEveryRoute(t *testing.T) {
	builtin, mirrors := withSoftware(t)
	r := newRegistry(t)
	r.push("team/tool:v1", makeImage(t, "linux/amd64", "system"))
	fromImage := readTar(t, marked(t, "system"))
	maps.Copy(fromImage, map[string]string{"b/cli.js": "cli", "b/bin/b": "native", "usr/bin/b": "", "etc/tool.conf": "settings"})
	fromDebian := maps.Clone(fromImage)
	maps.Copy(fromDebian, readTar(t, marked(t, "debian")))
	maps.Copy(fromDebian, map[string]string{"opt/a/lib/liba.so": "library", "modules/b": "module", "opt/a/LICENSE": "licence", "opt/a/rc": "rc"})
	fetch := func(b Builtins, want map[string]string) {
		t.Helper()
		img, err := b.Fetch(t.Context(), builtin, t.TempDir(), nil, nil)
		check(t, err)
		wantFiles(t, img, want)
	}

	debian := Builtins{Mirrors: mirrors, Keyring: fakeMmdebstrap(t, writeRoot(t))}
	fetch(debian, fromDebian)
	exported := t.TempDir()
	check(t, debian.Export(t.Context(), builtin, filepath.Join(exported, "tool.tar"), nil))
	if files, _ := os.ReadDir(exported); len(files) != 1 {
		t.Errorf("Export left %v", files)
	}
	fetch(Builtins{Dir: exported, Mirrors: Mirrors{Conda: "unusable", NPM: "unusable"}}, fromDebian)

	t.Setenv("INGLE_NPM_MIRROR", mirrors.NPM)
	both := roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.URL.Hostname() == "127.0.0.1" {
			return http.DefaultTransport.RoundTrip(request)
		}
		return r.transport.RoundTrip(request)
	})
	fetch(Builtins{Registry: registryHost, Pull: PullOptions{Transport: both}}, fromImage)
	fetch(Builtins{Keyring: fakeMmdebstrap(t, "exit 1"), Pull: PullOptions{Transport: both}}, fromImage)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestBadSoftwareFailsTheFetch(t *testing.T) {
	for want, spoil := range map[string]func(*templates.Archive, *Mirrors){
		"does not match the pinned checksum":                 func(a *templates.Archive, _ *Mirrors) { a.Checksum = strings.Repeat("0", 64) },
		"404 Not Found\nTo fix this, set --conda-mirror":     func(a *templates.Archive, _ *Mirrors) { a.Conda = "linux-64/gone.conda" },
		`a-1.conda: it has nothing at ["bin"]`:               func(a *templates.Archive, _ *Mirrors) { a.Paths["bin"] = "/bin" },
		"--npm-mirror must be a URL":                         func(_ *templates.Archive, m *Mirrors) { m.NPM = "token:hunter2@example.test" },
		"HTTP response to HTTPS client\nTo fix this, set --": func(_ *templates.Archive, m *Mirrors) { m.NPM = strings.Replace(m.NPM, "http", "https", 1) },
	} {
		t.Run(want, func(t *testing.T) {
			builtin, mirrors := withSoftware(t)
			spoil(&builtin.Software[0].Archives[0], &mirrors)
			dir := t.TempDir()
			_, err := Builtins{Mirrors: mirrors, Keyring: fakeMmdebstrap(t, writeRoot(t))}.Fetch(t.Context(), builtin, dir, nil, nil)
			wantFailure(t, dir, err, want)
			if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "token") {
				t.Errorf("the error has the mirror's credentials: %v", err)
			}
		})
	}
}
