package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestMasterKeyRotatesInAFileAndAsACredential(t *testing.T) {
	// Until it holds the credential, the appliance keeps to its own file.
	credentials := t.TempDir()
	t.Setenv("CREDENTIALS_DIRECTORY", credentials)
	a := harness.Start(t)
	keyFile := filepath.Join(a.DataDir, "master.key")
	masterKey := func(stdin string, args ...string) (string, error) {
		cmd := a.CLI(t, append([]string{"master-key"}, args...)...)
		cmd.Stdin = strings.NewReader(stdin)
		out, err := cmd.Output()
		return string(out), err
	}
	create := func() string {
		body := `{"name": "kept", "hosts": ["a.test"], "auth": {"type": "bearer"}, "value": "the value"}`
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, a.Endpoint+"/v1/secrets", strings.NewReader(body)))(t)
		request.Header = http.Header{"Authorization": {"Bearer " + a.APIKey}, "Content-Type": {"application/json"}, api.HeaderIdempotencyKey: {"once"}}
		response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
		check(t, err)
		defer response.Body.Close()
		equal(t, "the status of a create", response.StatusCode, http.StatusCreated)
		return string(must(io.ReadAll(response.Body))(t))
	}
	// The revision stays only if the appliance can read the value that it has.
	stillOpens := func() {
		t.Helper()
		update := api.SecretUpdate{Value: new(api.SecretValue("the value"))}
		equal(t, "the revision", must(a.Client.UpdateSecret(t.Context(), "kept", update))(t).Revision, 1)
	}

	created, first := create(), string(must(os.ReadFile(keyFile))(t))
	must(masterKey("", "rotate", "--data-dir", a.DataDir))(t)
	equal(t, "a create repeated after a rotation", create(), created)
	stillOpens()

	both := must(masterKey(string(must(os.ReadFile(keyFile))(t)), "add", "-"))(t)
	if _, err := masterKey(both, "drop", "-", "--data-dir", a.DataDir); err == nil {
		t.Error("dropped a key that is in use")
	}
	a.Stop(t, syscall.SIGKILL)
	check(t, os.Remove(keyFile))
	supply := func(keys string) {
		check(t, os.WriteFile(filepath.Join(credentials, "master-key"), []byte(keys), 0o400))
	}
	supply(first)
	refusal, _ := a.CLI(t, "serve", "--data-dir", a.DataDir, "--listen", "127.0.0.1:0").CombinedOutput()
	contains(t, "a start with the first key", string(refusal), "does not open this database")
	supply(both)
	a.Launch(t)

	last := must(masterKey(both, "drop", "-", "--data-dir", a.DataDir))(t)
	var status struct{ Keys []struct{ Values int } }
	check(t, json.Unmarshal([]byte(must(masterKey(last, "status", "-", "--json", "--data-dir", a.DataDir))(t)), &status))
	if len(status.Keys) != 1 || status.Keys[0].Values != 2 {
		t.Errorf("status gives %+v", status)
	}
	a.Stop(t, syscall.SIGKILL)
	supply(last)
	a.Launch(t)
	contains(t, "a create repeated after two rotations", create(), must(a.Client.GetSecret(t.Context(), "kept"))(t).ID)
	stillOpens()
}
