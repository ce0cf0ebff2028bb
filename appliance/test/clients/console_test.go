package clients

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// markup would run if the console took it for HTML.
const markup = `<script>alert(1)</script><img src=x onerror=alert(2)>`

// TestConsole uses the web console as a person would. With INGLE_TEST_SCREENSHOTS
// set to a directory, it leaves a picture of each page there, and the README's.
func TestConsole(t *testing.T) {
	t.Parallel()
	a := harness.Start(t, "--cost-per-vcpu-hour", "0.5", "--cost-per-gib-hour", "2")
	given := consoleKeys(t, a)
	given["markup"] = markup
	given["chromium"] = harness.Must(exec.LookPath("chromium"))(t)

	script := nodeScript(t, "testdata/console/main.mjs")
	harness.Check(t, os.CopyFS(filepath.Join(filepath.Dir(script), "steps"), os.DirFS("testdata/console/steps")))
	browse := program(t, a, "node", script)
	var output bytes.Buffer
	browse.Stdin, browse.Stdout, browse.Stderr = bytes.NewReader(harness.Must(json.Marshal(given))(t)), &output, &output
	harness.Check(t, browse.Start())
	consoleObjects(t, a) // the first steps need none, and so pass while a VM boots
	err := browse.Wait()
	t.Log(&output)
	harness.Check(t, err)
}

// consoleKeys makes a second team, which has nothing, and returns a key of the first for each lesser role.
func consoleKeys(t *testing.T, a *harness.Appliance) map[string]string {
	ctx, keys := t.Context(), map[string]string{}
	harness.Must(a.Client.CreateTeam(ctx, api.TeamSpec{Name: "research"}))(t)
	quota := api.Quota{Sandboxes: 20, RunningSandboxes: 8, VCPU: 8, MemoryMiB: 4096}
	harness.Must(a.Client.UpdateTeam(ctx, api.DefaultTeam, api.TeamUpdate{Quota: &quota}))(t)
	for name, role := range map[string]api.Role{"ada@example.com": api.RoleTeamAdmin, "grace@example.com": api.RoleSandboxUser, "auditor": api.RoleReadOnly} {
		harness.Must(a.Client.CreatePrincipal(ctx, api.PrincipalSpec{Name: name}))(t)
		key := harness.Must(a.Client.CreateAPIKey(ctx, api.APIKeySpec{Name: string(role), Principal: name, Role: role}))(t)
		keys[string(role)] = string(key.Key)
	}
	return keys
}

// consoleObjects makes a sandbox with a secret, and starts a build that waits until a sandbox asks for /finish.
func consoleObjects(t *testing.T, a *harness.Appliance) {
	ctx, finished := t.Context(), make(chan struct{})
	finish := sync.OnceFunc(func() { close(finished) })
	t.Cleanup(finish)
	harness.Serve(t, harness.Packages, func(_ http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/finish":
			finish()
		case "/wait":
			<-finished
		}
	})
	harness.Serve(t, harness.GitHub, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"number": 42, "title": "Refunds round to the wrong cent"}`+"\n")
	})
	egress := &api.EgressRules{Allow: []api.EgressRule{{Host: harness.GitHub}, {Host: harness.Packages}}}

	tiny := harness.Must(a.Client.GetTemplate(ctx, a.Tiny(t)))(t)
	tiny.Name = "busybox" // the README shows it
	harness.Must(a.Client.UpdateTemplate(ctx, tiny.ID, tiny.TemplateSpec))(t)
	harness.Must(a.Client.CreateTemplate(ctx, api.TemplateSpec{Name: "toolchain", FromTemplate: tiny.ID, Egress: egress, Steps: []api.Step{
		{Workdir: "/workspace"},
		{Run: `printf '\033[32mbuilt %s\033[0m\n' '` + markup + `'; wget -qO- http://` + harness.Packages + `/wait; echo "$((6 * 7)) tests failed"; exit 3`},
	}}))(t)
	harness.Must(a.Client.CreateSecret(ctx, api.SecretCreate{
		SecretSpec: api.SecretSpec{Name: "github", Owner: "ada@example.com", Hosts: []string{harness.GitHub}, Auth: &api.SecretAuth{Type: api.AuthBearer}},
		Value:      "the-value-of-the-secret",
	}))(t)
	a.Sandbox(t, api.SandboxSpec{
		Name: "refactor-agent", Owner: "ada@example.com", Template: tiny.ID, Egress: egress,
		Secrets: map[string]string{"GITHUB_TOKEN": "github"}, Metadata: map[string]string{"ticket": "PAY-42", markup: markup},
	})
}
