package image

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

const registryHost = "registry.example.test"

// testRegistry is a registry on loopback.
type testRegistry struct {
	t *testing.T
	// transport takes registryHost to this registry, and refuses any other host.
	transport *http.Transport
	// intercept, once set, may answer a request in the registry's place.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newRegistry(t *testing.T) *testRegistry {
	r := &testRegistry{t: t}
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if r.intercept == nil || !r.intercept(w, req) {
			handler.ServeHTTP(w, req)
		}
	}))
	roots := server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	r.transport = &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: server.Certificate().DNSNames[0]},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != registryHost+":443" {
				return nil, fmt.Errorf("%s is out of reach", address)
			}
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}
	t.Cleanup(server.Close)
	t.Cleanup(r.transport.CloseIdleConnections)
	return r
}

// push stores an image or an index, and returns its reference.
func (r *testRegistry) push(repoAndTag string, content remote.Taggable) string {
	r.t.Helper()
	tag, err := name.NewTag(registryHost + "/" + repoAndTag)
	check(r.t, err)
	check(r.t, remote.Push(tag, content, remote.WithTransport(r.transport)))
	return tag.Name()
}

func (r *testRegistry) options() PullOptions { return PullOptions{Transport: r.transport} }

// answer makes handler answer the requests whose path ends with suffix.
func (r *testRegistry) answer(suffix string, handler http.HandlerFunc) {
	r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
		matches := strings.HasSuffix(req.URL.Path, suffix)
		if matches {
			handler(w, req)
		}
		return matches
	}
}

func manifestOf(t *testing.T, img v1.Image) *v1.Manifest {
	t.Helper()
	m, err := img.Manifest()
	check(t, err)
	return m
}

func TestPull(t *testing.T) {
	r := newRegistry(t)
	source := makeImage(t, "linux/amd64", "1", "2", "1", "3", "4")
	digest, err := source.Digest()
	check(t, err)
	tag := r.push("team/app:v1", source)
	for _, ref := range []string{tag, tag + "@" + digest.String()} {
		var progress []string
		opts := r.options()
		opts.Progress = func(message string) { progress = append(progress, message) }
		img, err := Pull(t.Context(), ref, t.TempDir(), opts)
		check(t, err)
		wantMarks(t, img, "1", "2", "1", "3", "4")
		wantDefaults(t, img)
		if len(progress) != 6 || !slices.Contains(progress, "downloading layer 5 of 5") {
			t.Errorf("progress was %q", progress)
		}
	}
}

func TestPullChoosesThePlatform(t *testing.T) {
	r := newRegistry(t)
	ref := r.push("app:v1", makeIndex(t, "unknown/unknown", "linux/arm64", "windows/amd64", "linux/amd64/v3", "linux/amd64"))
	img, err := Pull(t.Context(), ref, t.TempDir(), r.options())
	check(t, err)
	wantMarks(t, img, "linux/amd64")
}

func TestPullRefuses(t *testing.T) {
	r := newRegistry(t)
	for ref, want := range map[string]string{
		r.push("arm:v1", makeImage(t, "linux/arm64", "x")):                                  "is for linux/arm64, and only linux/amd64",
		r.push("others:v1", makeIndex(t, "linux/arm64", "linux/s390x")):                     "is for linux/arm64, linux/s390x, and",
		r.push("chart:v1", mutate.ConfigMediaType(makeImage(t, "", "x"), "text/x-a-chart")): "no container image",
		registryHost + "/arm:v2": "no such image",
		"other.example.test/app": "out of reach",
		"Not A Reference":        "not an image reference",
	} {
		dir := t.TempDir()
		_, err := Pull(t.Context(), ref, dir, r.options())
		wantFailure(t, dir, err, want)
	}
}

func TestPullVerifiesDigests(t *testing.T) {
	source, other := makeImage(t, "linux/amd64", "1", "2"), makeImage(t, "linux/amd64", "3")
	digest, err := source.Digest()
	check(t, err)
	otherManifest, err := other.RawManifest()
	check(t, err)
	otherConfig, err := other.RawConfigFile()
	check(t, err)
	m := manifestOf(t, source)
	for name, test := range map[string]struct {
		digest v1.Hash
		body   []byte
		want   string
	}{
		"manifest":      {digest, otherManifest, "does not match"},
		"configuration": {m.Config.Digest, otherConfig, "checksum"},
		"layer":         {m.Layers[1].Digest, []byte("other"), "layer 2 of 2"},
		"longer layer":  {m.Layers[1].Digest, make([]byte, 1<<20), "more than the manifest declares"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRegistry(t)
			ref := r.push("app:v1", source) + "@" + digest.String()
			r.answer(test.digest.String(), func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(test.body) })
			dir := t.TempDir()
			_, err := Pull(t.Context(), ref, dir, r.options())
			wantFailure(t, dir, err, test.want)
		})
	}
}

func TestPullIsAnonymous(t *testing.T) {
	config := t.TempDir()
	t.Setenv("DOCKER_CONFIG", config)
	check(t, os.WriteFile(filepath.Join(config, "config.json"), []byte(`{"auths": {"`+registryHost+`": {"auth": "bWU6cHc="}}}`), 0o600))
	r := newRegistry(t)
	r.answer("", func(w http.ResponseWriter, req *http.Request) {
		if got := req.Header.Get("Authorization"); got != "" {
			t.Errorf("the registry was sent %q", got)
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	dir := t.TempDir()
	_, err := Pull(t.Context(), registryHost+"/private", dir, r.options())
	wantFailure(t, dir, err, "does not exist or is private")
}

func TestPullCancel(t *testing.T) {
	r := newRegistry(t)
	source := makeImage(t, "linux/amd64", "1", "2")
	ref := r.push("app:v1", source)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.answer(manifestOf(t, source).Layers[1].Digest.String(), func(_ http.ResponseWriter, req *http.Request) {
		cancel()
		<-req.Context().Done()
	})
	dir := t.TempDir()
	_, err := Pull(ctx, ref, dir, r.options())
	wantFailure(t, dir, err, context.Canceled.Error())
}

func TestCheckReference(t *testing.T) {
	for _, ref := range []string{"python", "python:3.11", "example.test:5000/a/b:c", "alpine@sha256:" + strings.Repeat("0", 64)} {
		if err := CheckReference(ref); err != nil {
			t.Errorf("%q: %v", ref, err)
		}
	}
	for _, ref := range []string{"", "Python", "a b", "python:3.11\n", "https://example.test/a", "docker://python", "alpine@sha256:00", "me:hunter2@example.test/app", "./root.tar", "/srv/root.tar", "example.test/a/../b"} {
		if err := CheckReference(ref); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: error is %v", ref, err)
		}
	}
}
