package acceptance_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

const previewAddress = "ingle_preview.test"

// fetches checks the status of a preview's URL, which it asks of the appliance's
// address, and that a success comes from the sandbox.
func (l lone) fetches(link, token string, want int) {
	t := l.t
	t.Helper()
	preview := must(url.Parse(link))(t)
	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, l.w.Endpoint+preview.RequestURI(), nil))(t)
	req.Host = preview.Host
	if token != "" {
		req.Header.Set(api.HeaderPreviewToken, token)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body := string(must(io.ReadAll(resp.Body))(t)); resp.StatusCode != want || want == http.StatusOK && body != "served" {
		t.Fatalf("%s answers %d, want %d:\n%s", preview.Host, resp.StatusCode, want, body)
	}
}

// The preview refers to its sandbox by name, which a rename changes and a replacement does not.
func TestPreview(t *testing.T) {
	l := newLone(t, "preview")
	declare := func(access, beside string) *project {
		return l.with(`
			files     = { "/workspace/index.html" = { content = "served" } }
			start_cmd = "httpd -f -p 127.0.0.1:3000 -h /workspace"
			ready_cmd = "wget -qO- http://127.0.0.1:3000"`, fmt.Sprintf(`
			resource "ingle_preview" "test" {
			  sandbox = ingle_sandbox.test.name
			  port    = 3000
			  access  = %s
			}
			output "url" { value = ingle_preview.test.url }
			%s`, access, beside))
	}
	output := func() string { return l.outputs()["url"].(string) }

	logged := *declare("null", previewTokens)
	logged.env = append(logged.env, "TF_LOG=trace", "TF_LOG_PATH=log")
	logged.plan("-out=plan")
	written := logged.apply("plan").text + l.contents("terraform.tfstate") + l.contents("log") + unzipped(t, filepath.Join(l.dir, "plan"))
	first := output()
	l.fetches(first, "", http.StatusUnauthorized)
	l.fetches(first, l.contents("kept"), http.StatusOK)
	l.fetches(l.contents("link"), "", http.StatusOK)
	l.fetches(first, l.contents("revoked"), http.StatusUnauthorized)
	if strings.Contains(written, l.contents("kept")) || strings.Contains(written, l.contents("revoked")) {
		t.Error("the output, state, log or plan holds a token")
	}

	l.w.ok(l.w.Client.PauseSandbox(t.Context(), l.name))
	l.name = "preview-renamed"
	declare(`"public"`, "").apply().said("A preview will be public").
		did(actions{sandboxAddress: "update", previewAddress: "update", "terraform_data.holder": "delete"})
	l.is(api.SandboxPaused)
	l.fetches(first, "", http.StatusOK)

	l.apply("-replace=" + sandboxAddress).did(actions{sandboxAddress: "replace", previewAddress: "replace"}).said("A preview will be public")
	l.fetches(output(), "", http.StatusOK)
	l.fetches(first, "", http.StatusNotFound)

	l.w.ok(l.w.Client.DeleteSandbox(t.Context(), l.name))
	l.plan().did(actions{sandboxAddress: "create", previewAddress: "create"})
	l.destroy("-refresh=false").did(actions{sandboxAddress: "delete", previewAddress: "delete"})
}

const previewTokens = `
	ephemeral "ingle_preview_token" "kept" {
	  sandbox            = ingle_preview.test.sandbox_id
	  port               = ingle_preview.test.port
	  expires_in_seconds = 600
	}
	ephemeral "ingle_preview_token" "revoked" {
	  sandbox         = ingle_preview.test.sandbox_id
	  port            = ingle_preview.test.port
	  revoke_on_close = true
	}
	resource "terraform_data" "holder" {
	  provisioner "local-exec" {
	    command = "printf %s \"$KEPT\" >kept; printf %s \"$LINK\" >link; printf %s \"$REVOKED\" >revoked"
	    environment = {
	      KEPT    = ephemeral.ingle_preview_token.kept.token
	      LINK    = ephemeral.ingle_preview_token.kept.url
	      REVOKED = ephemeral.ingle_preview_token.revoked.token
	    }
	  }
	}`
