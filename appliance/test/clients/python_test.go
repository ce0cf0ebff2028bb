package clients

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// pythonWithSDK returns a command of the Python in which the SDK's wheel is installed.
func pythonWithSDK(t *testing.T, a *harness.Appliance, args ...string) *exec.Cmd {
	t.Helper()
	python := harness.Bin("python-sdk/bin/python")
	if _, err := os.Stat(python); err != nil {
		t.Fatalf("%v; run `make sdk`", err)
	}
	cmd := program(t, a, python, args...)
	// That directory has the adapter through which one test drives both clients.
	cmd.Env = append(cmd.Env, "PYTHONPATH=../../sdk/python/tests")
	return cmd
}

// sdkTemplate returns a tiny template with an agent, which the first SDK's test to ask has built.
func sdkTemplate(t *testing.T, a *harness.Appliance) string {
	t.Helper()
	const name = "sdk-agent"
	sdkTemplateBuild.Lock()
	defer sdkTemplateBuild.Unlock()
	if _, err := a.Client.GetTemplate(t.Context(), name); err != nil {
		harness.Must(a.Client.CreateTemplate(t.Context(), api.TemplateSpec{Name: name, FromTemplate: a.Tiny(t), AgentCmd: `echo "asked: $1"`}))(t)
	}
	return name
}

var sdkTemplateBuild sync.Mutex

func TestPythonSDK(t *testing.T) {
	t.Parallel()
	a, value := harness.Shared(t), "ghp_"+rand.Text()
	harness.Serve(t, harness.GitHub, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+value {
			http.Error(w, "refused", http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, "accepted")
	})
	secret := harness.Must(a.Client.CreateSecret(t.Context(), api.SecretCreate{
		SecretSpec: api.SecretSpec{Name: "python-github", Preset: "github"}, Value: api.SecretValue(value),
	}))(t)

	cmd := pythonWithSDK(t, a, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", "--durations=5", "testdata/python")
	cmd.Env = append(cmd.Env,
		"TEMPLATE="+sdkTemplate(t, a), "IMAGE="+harness.Registry(t), "UPSTREAM="+harness.GitHub, "SECRET="+secret.Name, "SECRET_VALUE="+value)
	t.Log(succeed(t, cmd))
}

func TestPythonLargeFile(t *testing.T) {
	t.Parallel()
	a := harness.Shared(t)
	sandbox := a.Sandbox(t, api.SandboxSpec{Size: api.Size{DiskMiB: 2048}})
	t.Log(succeed(t, pythonWithSDK(t, a, "testdata/python/large_file.py", sandbox.ID, t.TempDir())))
}
