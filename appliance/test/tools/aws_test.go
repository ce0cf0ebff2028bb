package tools

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// serveS3 puts SeaweedFS, which checks signatures, behind the bucket's name.
func serveS3(t *testing.T, keyID, key string) *harness.Recorder {
	dir := t.TempDir()
	config := filepath.Join(dir, "s3.json")
	check(t, os.WriteFile(config, fmt.Appendf(nil, `{"identities": [{"name": "agent", "actions": ["Admin", "Read", "List", "Write"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, keyID, key), 0o600))
	weed := exec.Command("weed", "server", "-dir", dir, "-ip", "127.0.0.1", "-master.volumeSizeLimitMB", "64", "-master.telemetry=false", "-master.peers=none",
		"-s3", "-s3.config", config, "-s3.domainName", strings.TrimPrefix(harness.Bucket, "bucket."))
	weed.Dir = dir
	// Every port is free in the tests' own network, but SeaweedFS names sockets
	// in /tmp after its ports, and after each plus 10,000.
	port := 10000 + rand.IntN(9000)
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		port++
		weed.Args = append(weed.Args, fmt.Sprintf("-%s.port=%d", part, port))
		for _, socket := range []string{fmt.Sprintf("%s-%d", part, port), fmt.Sprintf("%s-grpc-%d", part, port+10000)} {
			t.Cleanup(func() { _ = os.Remove("/tmp/seaweedfs-" + socket + ".sock") }) // not every part makes both
		}
	}
	address := fmt.Sprintf("127.0.0.1:%d", port)
	daemon(t, weed, func() bool {
		res, err := http.Get("http://" + address)
		return err == nil && res.Body.Close() == nil
	})
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address },
		Transport: &http.Transport{DisableCompression: true},
	}
	return harness.Serve(t, harness.Bucket, proxy.ServeHTTP)
}

func (g *guest) aws(t *testing.T) {
	keyID, key := g.credential(), g.credential()
	s3 := serveS3(t, keyID, key)
	id, _ := g.bind(t, "AWS_ACCESS_KEY_ID", keyID+":"+key, api.SecretSpec{Preset: "aws"})
	g.install(t, "testdata/s3.py")

	g.prints(t, "s3.py", "ok")
	g.prints(t, "seq 10000 >sent; aws s3 cp sent 's3://bucket/from the cli+' >&2; aws s3 cp 's3://bucket/from the cli+' - | tail -n 1", "10000")
	for what, is := range map[string]func(*http.Request) bool{
		"the second part of an upload": func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" },
		"a range":                      func(r *http.Request) bool { return r.Header.Get("Range") == "bytes=5242880-" },
	} {
		if !slices.ContainsFunc(s3.Requests(), is) {
			t.Errorf("the server got no request for %s", what)
		}
	}

	must(g.Client.UpdateSecret(t.Context(), id, api.SecretUpdate{Value: new(api.SecretValue(keyID + ":" + g.credential()))}))(t)
	g.fails(t, `python3 -c 'import boto3; boto3.client("s3").list_objects_v2(Bucket="bucket")' 2>error || { tail -n 1 error; false; }`, "SignatureDoesNotMatch")
	for _, r := range s3.Requests() {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential="+keyID+"/") {
			t.Errorf("%s %s was not signed with the real key", r.Method, r.URL)
		}
	}
}
