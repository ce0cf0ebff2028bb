package clients

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// TestMCP has the official TypeScript client call every tool over each
// transport, with a key and with a sandbox's token.
func TestMCP(t *testing.T) {
	t.Parallel()
	const storedValue, inlineValue = "mcp-stored-credential", "mcp-inline-credential"
	a := harness.Shared(t)
	harness.Serve(t, harness.Other, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{"Bearer " + storedValue: "stored", "Bearer " + inlineValue: "inline"}[r.Header.Get("Authorization")])
	})
	secret := harness.Must(a.Client.CreateSecret(t.Context(), api.SecretCreate{
		SecretSpec: api.SecretSpec{Name: "mcp-secret", Hosts: []string{harness.Other}, Auth: &api.SecretAuth{Type: api.AuthBearer}}, Value: storedValue,
	}))(t)
	template := harness.Must(a.Client.CreateTemplate(t.Context(), api.TemplateSpec{
		Name: "mcp-agent", FromTemplate: a.Tiny(t), AgentCmd: `echo "agent: $1"`,
	}))(t)
	harness.Must(a.Client.WaitTemplate(t.Context(), template.ID, nil))(t)
	python := a.Sandbox(t, api.SandboxSpec{Name: "mcp-python", Template: "code-interpreter"})
	given := harness.Must(json.Marshal(map[string]string{
		"template": template.Name, "image": harness.Registry(t), "python": python.Name,
		"secret": secret.Name, "upstream": harness.Other, "inlineValue": inlineValue,
	}))(t)

	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			t.Log(succeed(t, program(t, a, "node", nodeScript(t, "testdata/mcp/tools.mjs"), transport, string(given))))
			harness.Equal(t, "the appliance's log has the inline secret", strings.Contains(a.Log(), inlineValue), false)
		})
	}
}
