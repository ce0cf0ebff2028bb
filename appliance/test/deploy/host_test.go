package deploy

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const (
	// What the modules' tests give as package_url, after the scheme, and what the mocks have there.
	object  = "releases/ingle/ingle_1+a_amd64.deb"
	content = "!<arch>\n\x00\xff"
	// The credential that the mock metadata services hand out.
	token = "the-hosts-token"
)

// A cloud is a mock of a metadata service, a secret manager and a store of objects.
type cloud struct {
	*http.ServeMux
	url string
	// origins are the real addresses that the mock stands in for.
	origins []string

	// mu is held while a request is served.
	mu sync.Mutex
	// values and gone are by the last part of a secret's name.
	values map[string]string
	gone   map[string]bool
	// fault answers the request with that number, counted from the start of a command.
	fault             http.HandlerFunc
	faultAt, requests int
}

func newCloud(t *testing.T, origins ...string) *cloud {
	c := &cloud{ServeMux: http.NewServeMux(), origins: append(origins, "http://169.254.169.254"), values: map[string]string{}, gone: map[string]bool{}}
	c.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the cloud has no %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusNotImplemented)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.requests++; c.requests == c.faultAt {
			_, _ = io.Copy(io.Discard, r.Body)
			c.fault(w, r)
			return
		}
		c.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *cloud) change(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// override turns each address in a text into the mock's, and ends the test at one that it does not know.
func (c *cloud) override(t *testing.T, text string) string {
	t.Helper()
	for _, origin := range c.origins {
		text = strings.ReplaceAll(text, origin, c.url)
	}
	for _, origin := range regexp.MustCompile(`https?://[\w.:-]*`).FindAllString(text, -1) {
		if origin != c.url {
			t.Fatalf("the module would have the host call %s", origin)
		}
	}
	return text
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// A host is the /etc/ingle that a module's script wrote, pointed at a mock.
type host struct {
	*cloud
	etc, scheme string
}

// boot runs a module's script, twice as it must bear, and checks what it writes.
func boot(t *testing.T, m module, c *cloud, script, scheme, device string) host {
	root := t.TempDir()
	h := host{cloud: c, etc: filepath.Join(root, "etc/ingle"), scheme: scheme}
	harness.Equal(t, "what is not ASCII", regexp.MustCompile(`[^\t\n -~]`).FindString(script), "")
	harness.Check(t, os.WriteFile(filepath.Join(m.dir, "script"), []byte(script), 0o700))
	// Single quotes hold the files' text, which is not meant to expand.
	succeed(t, m.command("shellcheck", "--exclude=SC1003,SC2016", "script"))
	for range 2 {
		cmd := m.command("sh", "script")
		cmd.Env = append(cmd.Env, "DESTDIR="+root)
		succeed(t, cmd)
	}
	harness.Equal(t, "systemctl", read(t, m.bin, "systemctl.log"), strings.Repeat("daemon-reload\nrestart --no-block ingle-bootstrap\n", 2))
	harness.Contains(t, "the unit", read(t, root, "etc/systemd/system/ingle-bootstrap.service"), "ExecStart=/etc/ingle/bootstrap.sh\n")

	// bash prints a function without its comments, but for those in here-documents.
	parsed := func(path ...string) string {
		return succeed(t, exec.Command("bash", "-c", "f() {\n"+read(t, path...)+"\n}\ndeclare -f f | grep -v '^# '"))
	}
	harness.Equal(t, "bootstrap.sh", parsed(h.etc, "bootstrap.sh"), parsed(modules, "bootstrap.sh"))
	harness.Equal(t, "bootstrap.env",
		succeed(t, exec.Command("bash", "-euc", `. "$0"; printf '%s\n' "$DATA_DEVICE" "$PACKAGE_URL" "$PACKAGE_SHA256" "$FIRECRACKER_URL" "$TLS_NAMES" "$TLS_FROM_SECRET"`, filepath.Join(h.etc, "bootstrap.env"))),
		strings.Join([]string{device, scheme + "://" + object, strings.Repeat("a", 64), "https://mirror.test/it's?$(false)&`false`;#", "ingle.test other.test", "true\n"}, "\n"))
	var settings map[string]any
	harness.Check(t, yaml.Unmarshal([]byte(read(t, h.etc, "extra.yaml")), &settings))
	harness.Equal(t, "extra.yaml", fmt.Sprint(settings), "map[debian-mirror:it's \"é\": $HOME #\nEND\n--ingle--\n max-connections:7]")

	harness.Check(t, os.WriteFile(filepath.Join(h.etc, "cloud.json"), []byte(c.override(t, read(t, h.etc, "cloud.json"))), 0o600))
	return h
}

// value has all that JSON, base64 or a shell could spoil.
const value = "{\"key\": \"hush+/=\\n é\"}\n\n"

// expect runs /etc/ingle/cloud with value as its input, and returns its output.
func (h host) expect(t *testing.T, what string, status int, args ...string) string {
	t.Helper()
	return h.expectWith(t, value, what, status, args...)
}

func (h host) expectWith(t *testing.T, input, what string, status int, args ...string) string {
	t.Helper()
	h.change(func() { h.requests = 0 })
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(filepath.Join(h.etc, "cloud"), args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = []string{}, strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Errorf("%s: cloud %v: got %v, want status %d\n%s", what, args, err, status, &stderr)
	}
	message := stderr.String()
	if strings.Contains(message, "hush") || strings.Contains(message, token) {
		t.Errorf("%s: the error gives a secret away: %s", what, message)
	}
	if status == 1 && (!strings.HasPrefix(message, "cloud: ") || stdout.Len() > 0) {
		t.Errorf("%s: a failure printed %q, and the error %q", what, &stdout, message)
	}
	return cmp.Or(stdout.String(), message)
}

// check tests /etc/ingle/cloud against its contract with bootstrap.sh.
func (h host) check(t *testing.T) {
	for _, name := range []string{"api-key", "ca", "master-key"} {
		h.expect(t, "a new secret", 3, "get", name)
		h.expect(t, "a value", 0, "put", name)
		harness.Equal(t, name, h.expect(t, "a value", 0, "get", name), value)
	}
	h.change(func() { h.values["tls"] = "yours" })
	harness.Equal(t, "tls", h.expect(t, "the user's secret", 0, "get", "tls"), "yours")

	// A pipeline whose first part fails must not blank the master key.
	h.expectWith(t, "", "no input", 1, "put", "master-key")
	harness.Equal(t, "master-key", h.expect(t, "after no input", 0, "get", "master-key"), value)
	h.change(func() { h.values["ca"] = "" })
	h.expect(t, "an empty value", 1, "get", "ca")
	h.change(func() { delete(h.values, "ca"); h.gone["ca"] = true })
	h.expect(t, "a deleted secret", 1, "get", "ca")
	harness.Contains(t, "usage", h.expect(t, "another name", 1, "get", "other"), "api-key|ca|master-key|tls")

	file := filepath.Join(t.TempDir(), "package")
	fetch := []string{"fetch", h.scheme + "://" + object, file}
	h.expect(t, "another cloud's URL", 1, "fetch", "ftp://"+object, file)
	h.expect(t, "the package", 0, fetch...)
	harness.Equal(t, "the package", read(t, file), content)

	h.change(func() { delete(h.values, "master-key") })
	h.checkFaults(t, 3, "get", "master-key")
	h.checkFaults(t, 0, "put", "api-key")
	h.checkFaults(t, 0, fetch...)
}

// checkFaults spoils each request of a command in turn. None may pass for success, or for "no value yet".
func (h host) checkFaults(t *testing.T, status int, args ...string) {
	faults := map[string]http.HandlerFunc{
		"an outage":         answer(http.StatusServiceUnavailable, token+value),
		"a gateway's 404":   answer(http.StatusNotFound, "<html>Not Found</html>"),
		"a redirect":        func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"a lost connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"half an answer": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "{}")
		},
	}
	h.expect(t, "no fault", status, args...)
	var requests int
	h.change(func() { requests = h.requests })
	for at := 1; at <= requests; at++ {
		for name, fault := range faults {
			h.change(func() { h.fault, h.faultAt = fault, at })
			h.expect(t, fmt.Sprintf("%s at request %d", name, at), 1, args...)
		}
	}
	h.change(func() { h.faultAt = 0 })
}
