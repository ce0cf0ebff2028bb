//go:build long

package offline

import (
	"archive/tar"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func symlink(name, target string) harness.Entry {
	return harness.Entry{Header: tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}}
}

// alpineLayout returns a layer that gives the BusyBox root musl, and Alpine's
// accounts and certificate paths. Nothing in it comes from Alpine.
func alpineLayout(t *testing.T) []byte {
	resolve := filepath.Join(t.TempDir(), "resolve")
	if out, err := exec.CommandContext(t.Context(), "musl-gcc", "-o", resolve, "testdata/resolve.c").CombinedOutput(); err != nil {
		t.Fatalf("musl-gcc: %v; run `make test-long`\n%s", err, out)
	}
	return must(harness.Tar(
		program(t, "lib/ld-musl-x86_64.so.1", "/lib/ld-musl-x86_64.so.1"),
		program(t, "usr/bin/resolve", resolve),
		program(t, "usr/bin/go-caller", harness.Bin("go-caller")),
		symlink("bin/sh", "/bin/busybox"),
		harness.File("etc/passwd", 0o644, "root:x:0:0:root:/root:/bin/sh\nguest:x:405:100:guest:/dev/null:/sbin/nologin\n"),
		harness.File("etc/group", 0o644, "root:x:0:root\nwheel:x:10:root\nwww-data:x:82:\nusers:x:100:games\n"),
		harness.File("etc/shadow", 0o640, "root:*::0:::::\nguest:!::0:::::\n"),
		harness.File("etc/ssl/certs/ca-certificates.crt", 0o644, "# the image's roots\n"),
		symlink("etc/ssl/cert.pem", "certs/ca-certificates.crt"),
		symlink("etc/resolv.conf", "/run/resolvconf/resolv.conf"),
	))(t)
}

func TestARootWithAlpinesLayout(t *testing.T) {
	a := harness.Shared(t)
	harness.Serve(t, harness.Service, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the answer") })
	egress := &api.EgressRules{Allow: []api.EgressRule{{Host: harness.Service, Methods: []string{"POST"}}}}
	// Alpine's update-ca-certificates looks into no subdirectory.
	const rebuildBundle = "{ echo '# rebuilt'; cat /usr/local/share/ca-certificates/*.crt; } >/etc/ssl/certs/ca-certificates.crt"
	template := must(a.Client.CreateTemplate(t.Context(), api.TemplateSpec{
		Name: "alpine", FromImage: harness.Push(t, "alpine:layout", harness.Image(t, v1.Config{}, alpineLayout(t))), Size: harness.TinySize, Egress: egress,
		Steps: []api.Step{
			{Run: `grep -q "image's roots" /etc/ssl/cert.pem && grep -q BEGIN /etc/ssl/cert.pem`},
			{Run: rebuildBundle + " && SSL_CERT_DIR=/none go-caller http " + service},
			{User: "www-data"}, {User: "agent"}, {Workdir: "/workspace/app"},
		},
	}))(t)
	must(a.Client.WaitTemplate(t.Context(), template.ID, nil))(t)

	g := newGuest(t, api.SandboxSpec{Name: "alpine", Template: template.ID, Egress: egress})
	g.prints(t, `id; touch file ~/file; echo "$HOME $PWD"; id www-data; echo groups=$(grep -c ^www-data: /etc/group).`,
		"(agent) gid=", "/home/agent /workspace/app", "gid=82(www-data)", "groups=1.")
	g.prints(t, "resolve "+harness.Service+" "+harness.Other+" localhost alpine nowhere",
		harness.Service+"=198.19.", harness.Other+"=198.18.", "localhost=", "alpine=127.0.1.1", "nowhere=Name does not resolve")
	g.prints(t, "SSL_CERT_DIR=/none SSL_CERT_FILE=/etc/ssl/cert.pem go-caller http "+service, "the answer")
}
