package clients

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const (
	agnoExample = "../../../examples/agno"
	agnoIndex   = "https://" + harness.Packages + "/simple"
	agnoSecret  = "the-value-of-agnos-secret"
)

// TestAgno has an appliance of its own, since the example sets the team's default policy.
func TestAgno(t *testing.T) {
	t.Parallel()
	a := harness.Start(t)
	serveAgnoIndex(t)
	example := harness.Must(filepath.Abs(agnoExample))(t)
	applyAgnoExample(t, a, example)
	python := installed("venv", "bin", "python")

	t.Run("example", func(t *testing.T) {
		dir, model := t.TempDir(), serveCommandingModel(t)
		ask := func(prompt string) string {
			cmd := diverted(t, a, python, filepath.Join(example, "agent.py"), prompt)
			cmd.Dir, cmd.Env = dir, append(cmd.Env, "OPENAI_API_KEY=none", "OPENAI_BASE_URL="+model)
			return succeed(t, cmd)
		}
		harness.Contains(t, "the first run", ask("pip install --no-compile greet"), "Successfully installed greet-1.0")
		harness.Contains(t, "the second run", ask("python3 -m greet; curl -s http://"+harness.Other), "greetings", "no egress rule allows")
		sandboxes := harness.Must(a.Client.ListSandboxes(t.Context(), api.SandboxFilter{Template: "agno"}))(t)
		harness.Equal(t, "sandboxes", len(sandboxes), 1)
	})

	t.Run("tools", func(t *testing.T) {
		harness.Must(a.Client.CreateSecret(t.Context(), api.SecretCreate{
			SecretSpec: api.SecretSpec{Name: "agno", Hosts: []string{harness.Packages}, Auth: &api.SecretAuth{Type: api.AuthBearer}}, Value: agnoSecret,
		}))(t)
		dir, script := t.TempDir(), harness.Must(filepath.Abs("testdata/agno/tools.py"))(t)
		for _, mode := range []string{"sync", "async"} {
			decoy := a.Sandbox(t, api.SandboxSpec{})
			servePage(t, a, decoy.ID, "decoy")
			cmd := diverted(t, a, python, script, mode, decoy.ID)
			cmd.Dir, cmd.Env = dir, append(cmd.Env, "PYTHONPATH="+example, "INDEX_URL="+agnoIndex)
			harness.Contains(t, mode, succeed(t, cmd), "16 tools")
		}
	})
}

func applyAgnoExample(t *testing.T, a *harness.Appliance, example string) {
	dir := t.TempDir()
	config := filepath.Join(dir, "cli.tfrc")
	overrides := fmt.Sprintf("provider_installation {\n  dev_overrides { %q = %q }\n}\n", "terraform.local/ingle/ingle", harness.Bin(""))
	harness.Check(t, os.WriteFile(config, []byte(overrides), 0o600))
	harness.Check(t, os.Symlink(filepath.Join(example, "main.tf"), filepath.Join(dir, "main.tf")))
	apply := program(t, a, harness.Terraform(t), "apply", "-auto-approve", "-no-color", "-var", "index_url="+agnoIndex)
	apply.Dir, apply.Env = dir, append(apply.Env, "TF_CLI_CONFIG_FILE="+config)
	harness.Contains(t, "apply", succeed(t, apply), "2 added")
}

// serveAgnoIndex serves a package index that has the package greet.
func serveAgnoIndex(t *testing.T) {
	const name = "greet-1.0-py3-none-any.whl"
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for path, content := range map[string]string{
		"greet.py":                     "print('greetings')\n",
		"greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
		"greet-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greet-1.0.dist-info/RECORD":   "",
	} {
		harness.Must(io.WriteString(harness.Must(archive.Create(path))(t), content))(t)
	}
	harness.Check(t, archive.Close())
	harness.Serve(t, harness.Packages, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/simple/greet/":
			fmt.Fprintf(w, "<!DOCTYPE html><a href=%q>%[1]s</a>", name)
		case r.URL.Path == "/simple/greet/"+name:
			_, _ = w.Write(wheel.Bytes())
		case r.URL.Path == "/simple/whoami" && r.Header.Get("Authorization") == "Bearer "+agnoSecret:
			fmt.Fprint(w, "the real key")
		default:
			http.NotFound(w, r)
		}
	})
}

// serveCommandingModel stands in for a model's API, and returns its URL. The
// model runs its prompt as a command, and answers with the result.
func serveCommandingModel(t *testing.T) string {
	type object = map[string]any
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			Messages []struct{ Role, Content string }
		}
		if err := json.NewDecoder(r.Body).Decode(&req); err != nil || len(req.Messages) == 0 {
			http.Error(w, fmt.Sprint("no messages: ", err), http.StatusBadRequest)
			return
		}
		last := req.Messages[len(req.Messages)-1]
		message := object{"role": "assistant", "content": last.Content}
		if last.Role == "user" {
			arguments, _ := json.Marshal(object{"command": last.Content}) // a string always encodes
			call := object{"id": "call-1", "type": "function", "function": object{"name": "run_command", "arguments": string(arguments)}}
			message = object{"role": "assistant", "tool_calls": []object{call}}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object{"id": "1", "object": "chat.completion", "choices": []object{{"index": 0, "message": message}}})
	}))
	t.Cleanup(server.Close)
	return server.URL
}
