package clients

import (
	"os/exec"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestChromiumSeesAHotReload(t *testing.T) {
	t.Parallel()
	a, ctx := harness.Shared(t), t.Context()
	directory := func(path string) api.File {
		sum, _, err := a.Client.UploadSource(ctx, path, nil)
		harness.Check(t, err)
		return api.File{Source: path, SHA256: sum, Directory: true}
	}
	// Vite binds to the guest's loopback unless it is told otherwise.
	sb := a.Sandbox(t, api.SandboxSpec{Template: "node-22", Workspace: api.Workspace{
		Files: map[string]api.File{
			"/workspace":              directory("testdata/vite/app"),
			"/workspace/node_modules": directory(installed("vite", "node_modules")),
		},
		Startup: api.Startup{StartCmd: "exec node node_modules/vite/bin/vite.js", ReadyCmd: "curl -sf http://localhost:5173"},
	}})
	preview := harness.Must(a.Client.PutPreview(ctx, sb.ID, 5173, api.PreviewSpec{}))(t)
	token := harness.Must(a.Client.CreatePreviewToken(ctx, sb.ID, 5173, api.TokenRequest{}))(t)
	chromium := harness.Must(exec.LookPath("chromium"))(t)
	succeed(t, program(t, a, "node", nodeScript(t, "testdata/vite/browse.mjs"), chromium, sb.Name, preview.URL, string(token.URL)))
}
