package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

type reply struct {
	status int
	body   []byte
}

// request sends what the Go client would not. headers are names and values in turn.
func request(t *testing.T, a *harness.Appliance, method, path, body string, headers ...string) reply {
	t.Helper()
	req := must(http.NewRequestWithContext(t.Context(), method, a.Endpoint+path, strings.NewReader(body)))(t)
	req.Header.Set("Authorization", "Bearer "+a.APIKey)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := harness.Conforming(http.DefaultTransport).RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	return reply{resp.StatusCode, must(io.ReadAll(resp.Body))(t)}
}

func decode[T any](t *testing.T, r reply) (value T) {
	t.Helper()
	if err := json.Unmarshal(r.body, &value); err != nil {
		t.Fatalf("status %d, %v: %s", r.status, err, r.body)
	}
	return value
}

func everything(t *testing.T, a *harness.Appliance) (all string) {
	t.Helper()
	for _, kind := range []string{"sandboxes", "templates", "secrets", "egress-policies"} {
		all += string(request(t, a, "GET", "/v1/"+kind, "").body)
	}
	return all
}

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	a := harness.Shared(t)
	policy, secret := createPolicy(t, a), createSecret(t, a, "s3cret", api.SecretAuth{Type: api.AuthBearer}, harness.GitHub)
	sb := a.Sandbox(t, api.SandboxSpec{Name: "victim"})
	a.PutAway(t, sb.ID)
	before := everything(t, a)

	const (
		sandboxes = "POST /v1/sandboxes"
		victim    = "/v1/sandboxes/victim"
		templates = "POST /v1/templates"
		secrets   = "POST /v1/secrets"
		bearer    = `"name":"s","hosts":["a.example.com"],"auth":{"type":"bearer"}`
	)
	for _, c := range []struct {
		route, body string
		status      int
		field, fix  string
	}{
		{sandboxes, ``, 400, "body", "send one"},
		{sandboxes, `{"name":`, 400, "body", "complete"},
		{sandboxes, `{"name":"a",}`, 400, "body", "at byte 13"},
		{sandboxes, `{} {}`, 400, "body", "exactly one"},
		{sandboxes, "{\"name\":\"\xff\"}", 400, "body", "UTF-8"},
		{sandboxes, `{"env":{"A":"` + strings.Repeat("x", api.MaxJSONBytes) + `"}}`, 413, "body", "1048576 bytes"},
		{sandboxes, `{"memory":512}`, 400, "memory", "remove it"},
		{sandboxes, `{"vcpu":"2"}`, 400, "vcpu", "a whole number"},
		{sandboxes, `{"vcpu":1.5}`, 400, "vcpu", "a whole number"},
		{sandboxes, `{"vcpu":33}`, 400, "vcpu", "1 to 32"},
		{sandboxes, `{"memory_mib":-1}`, 400, "memory_mib", "256 to 65536"},
		{sandboxes, `{"name":"../etc"}`, 400, "name", "use letters"},
		{sandboxes, `{"name":"` + sb.ID + `"}`, 400, "name", "prefix"},
		{sandboxes, `{"name":"victim"}`, 409, "name", "a different name"},
		{sandboxes, `{"template":"absent"}`, 400, "template", "create it first"},
		{sandboxes, `{"egress_policies":["absent"]}`, 400, "egress_policies[0]", "create it first"},
		{sandboxes, `{"secrets":{"TOKEN":"ghp_pasted"}}`, 400, `secrets["TOKEN"]`, "never its value"},
		{sandboxes, `{"env":{"A=B":"x"}}`, 400, `env["A=B"]`, "use letters"},
		{sandboxes, `{"env":{"A":"\u0000"}}`, 400, `env["A"]`, "remove it"},
		{sandboxes, `{"env":{"A":"x"},"secrets":{"A":"` + secret.ID + `"}}`, 400, `env["A"]`, "remove it"},
		{sandboxes + "?wait=61", `{}`, 400, "wait", "0 to 60"},
		{"GET /v1/sandboxes?status=running", ``, 400, "status", "remove it"},
		{"GET /v1/sandboxes?state=asleep", ``, 400, "state", "use one of"},
		{"GET /v1/sandboxes?limit=0", ``, 400, "limit", "1 to 1000"},
		{"PATCH " + victim, `{"name":"renamed","vcpu":0}`, 400, "vcpu", "1 to 32"},
		{"PATCH " + victim, `{"template":"base"}`, 400, "template", "create another"},
		{"POST " + victim + "/exec", `{}`, 400, "command", "set one of"},
		{"POST " + victim + "/exec", `{"command":"true","timeout_seconds":-1}`, 400, "timeout_seconds", "0 for no limit"},
		{"POST " + victim + "/exec", `{"command":"true","encoding":"hex"}`, 400, "encoding", "utf8 or base64"},
		{"POST " + victim + "/commands/any/stdin?offset=-1", `x`, 400, "offset", "a whole number"},
		{"GET " + victim + "/files", ``, 400, "path", "give a path"},
		{"GET " + victim + "/network?cursor=x", ``, 400, "cursor", "next_cursor"},
		{templates, `{"name":"t"}`, 400, "from_template", "exactly one"},
		{templates, `{"name":"base","from_template":"base"}`, 400, "name", "a different name"},
		{templates, `{"name":"t","from_image":"NOT AN IMAGE"}`, 400, "from_image", "write it like"},
		{templates, `{"name":"t","from_archive":"x","archive_sha256":"../../api-key"}`, 400, "archive_sha256", "send the content first"},
		{templates, `{"name":"t","from_template":"base","steps":[{"run":"a","user":"b"}]}`, 400, "steps[0]", "exactly one"},
		{templates, `{"name":"t","from_template":"base","persistent_paths":["/a","/a/b"]}`, 400, "persistent_paths[1]", "outer one"},
		{"PUT /v1/templates/" + a.Tiny(t), `{"name":"t","from_template":"` + a.Tiny(t) + `"}`, 400, "from_template", "another template"},
		{"DELETE /v1/templates/base", ``, 409, "", "make your own"},
		{"PUT /v1/archives/" + strings.Repeat("0", 64), `content`, 400, "sha256", "send it again"},
		{secrets, `{` + bearer + `,"value":"ghp_pasted\n"}`, 400, "value", "newline"},
		{secrets, `{` + bearer + `,"value":["ghp_pasted"]}`, 400, "value", "a string"},
		{"PATCH /v1/secrets/" + secret.ID, `{"name":"renamed","hosts":[]}`, 400, "hosts", "host"},
		{"PATCH /v1/egress-policies/" + policy.ID, `{"name":"renamed","allow":[{"host":"a*.test"}]}`, 400, "allow[0].host", "*"},
		{"GET /v1/nothing", ``, 404, "", "openapi.yaml"},
		{"PUT /v1/sandboxes", ``, 405, "", "Allow"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		r := request(t, a, method, path, c.body)
		got := decode[api.ErrorBody](t, r).Error
		if r.status != c.status || got == nil || got.Field != c.field || !strings.Contains(got.Message, c.fix) || bytes.Contains(r.body, []byte("ghp_pasted")) {
			t.Errorf("%s %.80s\n got %d %s want %d about %q with %q", c.route, c.body, r.status, r.body, c.status, c.field, c.fix)
		}
	}
	equal(t, "all objects", everything(t, a), before)
}

func TestACreateIsSafeToRepeat(t *testing.T) {
	a := harness.Shared(t)
	for kind, body := range map[string]string{
		"sandboxes":       fmt.Sprintf(`{"template":%q}`, a.Tiny(t)),
		"templates":       fmt.Sprintf(`{"name":"repeated","from_template":%q}`, a.Tiny(t)),
		"secrets":         `{"name":"repeated","hosts":["a.example.com"],"auth":{"type":"bearer"},"value":"v"}`,
		"egress-policies": `{"name":"repeated"}`,
	} {
		create := func(body string) reply {
			return request(t, a, "POST", "/v1/"+kind, body, api.HeaderIdempotencyKey, "key-"+kind)
		}
		replies := make([]reply, 4)
		var callers sync.WaitGroup
		for i := range replies {
			callers.Go(func() { replies[i] = create(body) })
		}
		callers.Wait()
		id := decode[api.Binding](t, replies[0]).ID
		for _, r := range replies {
			if r.status != http.StatusCreated || decode[api.Binding](t, r).ID != id {
				t.Errorf("%s: got %d %s, want %s", kind, r.status, r.body, id)
			}
		}
		equal(t, kind+": another body", create(`{"name":"different"}`).status, http.StatusConflict)
		equal(t, kind+": delete", request(t, a, "DELETE", "/v1/"+kind+"/"+id, "").status, http.StatusNoContent)
		equal(t, kind+": after the delete", create(body).status, http.StatusConflict)
	}
}

func TestKeysAndTLS(t *testing.T) {
	a, ctx := harness.Start(t, "--listen", "0.0.0.0:0"), t.Context()
	health := must(a.Client.Health(ctx))(t)
	equal(t, "the VMM", health.VMM.Name, harness.VMM())
	equal(t, "emulated", health.VMM.Emulated, harness.VMM() == "qemu")
	equal(t, "warned of emulation", strings.Contains(fmt.Sprint(health.Warnings), "not a security boundary"), health.VMM.Emulated)

	caFile := filepath.Join(a.DataDir, "ca.pem")
	list := func(config client.Config) error { return errOf(must(client.New(config))(t).ListSecrets(ctx)) }
	contains(t, "with no CA", fmt.Sprint(list(client.Config{Endpoint: a.Endpoint, APIKey: a.APIKey})), client.EnvCAFile)
	contains(t, "with no TLS", fmt.Sprint(list(client.Config{Endpoint: strings.Replace(a.Endpoint, "https", "http", 1), APIKey: "k"})), "400")
	refused(t, list(client.Config{Endpoint: a.Endpoint, APIKey: a.APIKey + "x", CAFile: caFile}), api.CodeUnauthorized, "")

	for _, name := range []string{"api-key", "master.key", "ca.key", "ingle.db"} {
		equal(t, "the mode of "+name, must(os.Stat(filepath.Join(a.DataDir, name)))(t).Mode(), 0o600)
	}
	equal(t, "files with the key", fmt.Sprint(filesWith(t, a.APIKey, a.LogFile, a.DataDir+"/ingle.db", a.DataDir+"/ingle.db-wal")), "[]")

	second, _ := a.CLI(t, "serve", "--data-dir", a.DataDir).CombinedOutput()
	contains(t, "a second appliance", string(second), "another appliance is using")
	oldKey, oldCA := a.APIKey, string(must(os.ReadFile(caFile))(t))
	must(a.CLI(t, "key", "reset", "--data-dir", a.DataDir).Output())(t)
	refused(t, errOf(a.Client.ListSecrets(ctx)), api.CodeUnauthorized, "")

	a.Stop(t, syscall.SIGTERM)
	masterKey := filepath.Join(a.DataDir, "master.key")
	check(t, os.Rename(masterKey, masterKey+".away"))
	keyless, _ := a.CLI(t, "serve", "--data-dir", a.DataDir, "--listen", "127.0.0.1:0").CombinedOutput()
	contains(t, "a start with no master key", string(keyless), "restore it from a backup")
	check(t, os.Rename(masterKey+".away", masterKey))
	a.Launch(t)
	if a.APIKey == oldKey || string(must(os.ReadFile(caFile))(t)) != oldCA || must(a.Client.Health(ctx))(t).InstallationID != health.InstallationID {
		t.Error("after a reset and a restart, the key must be new, and the CA and the installation the same")
	}
}

func TestDoctor(t *testing.T) {
	a, dir := harness.Shared(t), t.TempDir()
	out := string(must(a.CLI(t, "doctor", "--data-dir", dir, "--vmm", harness.VMM()).Output())(t))
	contains(t, "on a good host", out, harness.VMM()+" boot", "a trial guest answered")
	equal(t, "files left", len(must(os.ReadDir(dir))(t)), 0)

	bare := a.CLI(t, "doctor", "--data-dir", dir, "--guest-dir", dir)
	bare.Env = append(bare.Env, "PATH="+dir)
	lacking, err := bare.Output()
	equal(t, "failed", err != nil, true)
	contains(t, "on a bare host", string(lacking), "e2fsprogs", "make build", "ingle firecracker install", "qemu-system-x86")
}
