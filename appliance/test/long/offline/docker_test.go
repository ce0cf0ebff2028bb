//go:build long

package offline

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const (
	baseImage  = harness.Packages + "/base:1"
	builtImage = harness.Packages + "/built:1"
	service    = "https://" + harness.Service
	// go-caller verifies certificates, which BusyBox's wget does not.
	dockerfile = "FROM " + baseImage + "\nRUN go-caller http " + service + "/build >/fetched\n"
)

// serveRegistry serves baseImage to all, and takes pushes only with the
// password. It returns the address at which the test reaches the same content.
func serveRegistry(t *testing.T, password string) string {
	content := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	direct := httptest.NewServer(content)
	t.Cleanup(direct.Close)
	image := harness.Image(t, v1.Config{}, must(harness.Tar(program(t, "bin/go-caller", harness.Bin("go-caller"))))(t))
	if err := remote.Write(must(name.ParseReference(direct.Listener.Addr().String()+"/base:1"))(t), image); err != nil {
		t.Fatal(err)
	}
	harness.Serve(t, harness.Packages, func(w http.ResponseWriter, r *http.Request) {
		if _, got, _ := r.BasicAuth(); got != password && !strings.HasPrefix(r.URL.Path, "/v2/base/") {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		content.ServeHTTP(w, r)
	})
	return direct.Listener.Addr().String()
}

func TestDocker(t *testing.T) {
	login, password := createSecret(t, api.SecretSpec{Hosts: []string{harness.Packages}, Auth: &api.SecretAuth{Type: api.AuthBasic}})
	token, realToken := createSecret(t, api.SecretSpec{Hosts: []string{harness.Service}, Auth: &api.SecretAuth{Type: api.AuthBearer}})
	registryAddress := serveRegistry(t, password)
	called := harness.Serve(t, harness.Service, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "answer to ", r.URL.Path) })
	refused := harness.Serve(t, harness.Other, func(http.ResponseWriter, *http.Request) {})
	g := newGuest(t, api.SandboxSpec{
		Template: "docker", Secrets: map[string]string{"PASSWORD": login, "TOKEN": token},
		Egress: &api.EgressRules{Allow: []api.EgressRule{
			{Host: harness.Packages, PathPrefixes: []string{"/v2"}}, {Host: harness.Service, Methods: []string{"GET", "POST"}},
		}},
	})
	g.prints(t, `docker info -f '{{.Driver}} {{index .DriverStatus 0}} cgroup{{.CgroupVersion}}'; docker compose version`,
		"overlay2 [Backing Filesystem extfs] cgroup2", "Docker Compose version")
	// dockerd gives a request 15 seconds, which its first can spend on reading the roots.
	const logIn = `echo "$PASSWORD" | docker login -u ci --password-stdin ` + harness.Packages
	g.prints(t, logIn+" || "+logIn, "Login Succeeded")

	must(g.Client.WriteFile(t.Context(), g.ID, "/workspace/app/Dockerfile", "", strings.NewReader(dockerfile)))(t)
	g.prints(t, "docker build -t "+builtImage+" app && docker push "+builtImage, "digest: sha256:")
	if pushed, err := remote.Image(must(name.ParseReference(registryAddress + "/built:1"))(t)); err != nil {
		t.Error(err)
	} else if config := must(pushed.RawConfigFile())(t); strings.Contains(string(config), "/dev/ingle") {
		t.Errorf("the image has the sandbox's variables: %s", config)
	}
	events := must(g.Client.NetworkLog(t.Context(), g.ID, api.NetworkQuery{Limit: api.MaxPageSize}))(t).Items
	if !slices.ContainsFunc(events, func(e api.NetworkEvent) bool { return strings.HasPrefix(e.Path, "/v2/base/blobs/") }) {
		t.Error("the broker did not read the pull")
	}

	g.prints(t, "docker run --rm -e TOKEN "+builtImage+" sh -c 'cat /fetched; go-caller http "+service+"/run; go-caller http https://"+harness.Other+"'",
		"answer to /build", "answer to /run", `add { host = "`+harness.Other+`" }`)
	if !slices.ContainsFunc(called.Requests(), func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+realToken }) {
		t.Error("no request came with the real token")
	}
	if n := len(refused.Requests()); n > 0 {
		t.Errorf("a host with no rule got %d requests", n)
	}

	// A network of the user's own has Docker's DNS server between it and the broker's.
	g.prints(t, "docker network create own; docker run -d --name web --restart always --stop-timeout 0 --network own -p 8080:80 -e PIP_CERT=/mine "+builtImage+" httpd -f -h /")
	g.prints(t, "cut -d' ' -f1 /proc/modules | tr '\\n' ' '", "bridge ", "veth ", "nf_nat ", "nft_compat ", "xt_MASQUERADE ", "xt_conntrack ")
	works := func(path string) {
		t.Helper()
		g.prints(t, "curl -fsS --retry 60 --retry-delay 1 --retry-all-errors localhost:8080/fetched; docker exec web sh -c 'echo own=$PIP_CERT; go-caller http "+service+path+"'",
			"answer to /build", "own=/mine", "answer to "+path)
	}
	works("/exec")
	must(g.Client.PauseSandbox(t.Context(), g.ID))(t)
	must(g.Client.ResumeSandbox(t.Context(), g.ID))(t)
	works("/resumed")
	must(g.Client.RestartSandbox(t.Context(), g.ID))(t)
	must(g.Client.WaitSandbox(t.Context(), g.ID, nil))(t)
	works("/restarted")
}
