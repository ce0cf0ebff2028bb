//go:build long

package offline

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const (
	// The prompt must pass neither for a flag nor for shell code.
	prompt = "--help me; say $HOME"
	reply  = "A reply from the stand-in."
	// task is what the stand-in has the agent run, before it replies.
	task = "echo done by the agent >/etc/proof"
	// toolUseID is in Claude Code's requests once it has run the task.
	toolUseID = "toolu_1"
)

// stream sends server-sent events, each given as JSON with a type.
func stream(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		var named struct{ Type string }
		_ = json.Unmarshal([]byte(event), &named) // the agent refuses one that is not JSON
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", named.Type, event)
	}
}

func answerAsAnthropic(w http.ResponseWriter, body string) {
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"`+reply+`"}`, "end_turn"
	if !strings.Contains(body, toolUseID) {
		block, stop = `{"type":"tool_use","id":"`+toolUseID+`","name":"Bash","input":{}}`, "tool_use"
		delta = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, `{"command":"`+task+`"}`)
	}
	stream(w,
		`{"type":"message_start","message":{"id":"msg_`+stop+`","type":"message","role":"assistant","model":"stand-in","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":`+block+`}`,
		`{"type":"content_block_delta","index":0,"delta":`+delta+`}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`)
}

func answerAsOpenAI(w http.ResponseWriter, body string) {
	item := `{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"` + reply + `"}]}`
	if !strings.Contains(body, "call_1") {
		item = fmt.Sprintf(`{"type":"function_call","call_id":"call_1","name":"exec_command","arguments":%q}`, `{"cmd":"`+task+`"}`)
	}
	stream(w,
		`{"type":"response.created","response":{"id":"resp_1"}}`,
		`{"type":"response.output_item.done","item":`+item+`}`,
		`{"type":"response.completed","response":{"id":"resp_1"}}`)
}

// codingAgent is a built-in template's agent, and its model's API.
type codingAgent struct {
	template, version, printed   string
	preset, variable, host, path string
	answer                       func(w http.ResponseWriter, body string)
}

var (
	claudeCode = codingAgent{"claude-code", "claude --version", "(Claude Code)", "anthropic", "ANTHROPIC_API_KEY", harness.Anthropic, "/v1/messages", answerAsAnthropic}
	codex      = codingAgent{"codex", "codex --version", "codex-cli ", "openai", "OPENAI_API_KEY", harness.OpenAI, "/v1/responses", answerAsOpenAI}
)

// serveModel stands in for the model's API, which demands a key. It calls
// before with the body of each request that it is about to answer.
func (agent codingAgent) serveModel(t *testing.T, key string, before func(body string)) {
	t.Helper()
	harness.Serve(t, agent.host, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one lacks the prompt
		switch {
		case r.Header.Get("Upgrade") != "":
			w.WriteHeader(http.StatusUpgradeRequired) // which turns Codex from WebSocket to HTTP
		case r.URL.Path != agent.path:
			http.NotFound(w, r)
		case r.Header.Get("X-Api-Key") != key && r.Header.Get("Authorization") != "Bearer "+key, !bytes.Contains(body, []byte(prompt)):
			t.Errorf("a request lacks the real key or the prompt: %v", r.Header)
			w.WriteHeader(http.StatusBadRequest)
		default:
			before(string(body))
			agent.answer(w, string(body))
		}
	})
}

func TestAgents(t *testing.T) {
	for _, agent := range []codingAgent{claudeCode, codex} {
		t.Run(agent.template, func(t *testing.T) {
			secret, key := createSecret(t, api.SecretSpec{Preset: agent.preset})
			agent.serveModel(t, key, func(string) {})
			g := newGuest(t, api.SandboxSpec{
				Template: agent.template, Secrets: map[string]string{agent.variable: secret},
				Egress: &api.EgressRules{Allow: []api.EgressRule{{Host: agent.host}}},
			})
			g.prints(t, agent.version+"; node --version; python3 --version; rg --version; git --version", agent.printed, "v22.", "Python 3.11", "ripgrep ", "git version")

			result := must(g.Client.Exec(t.Context(), g.ID, api.ExecRequest{Command: api.Command{Prompt: prompt, TimeoutSeconds: 900}}))(t)
			harness.Equal(t, "the agent's exit code", result.ExitCode, 0)
			harness.Contains(t, "the agent's output", result.Stdout+result.Stderr, reply)
			g.prints(t, "cat /etc/proof", "done by the agent")
		})
	}
}

func TestAgentPromptExample(t *testing.T) {
	a, key := harness.Shared(t), "sk-ant-"+rand.Text()
	sandboxes := func() ([]api.Sandbox, error) {
		return a.Client.ListSandboxes(t.Context(), api.SandboxFilter{Metadata: map[string]string{"example": "agent-prompt"}})
	}
	// The example deletes its sandbox, so the look inside is taken while the agent waits for the reply.
	var inside atomic.Value
	claudeCode.serveModel(t, key, func(body string) {
		if !strings.Contains(body, toolUseID) {
			return
		}
		found, err := sandboxes()
		if err != nil || len(found) != 1 {
			t.Errorf("the example has %d sandboxes: %v", len(found), err)
			return
		}
		result, err := a.Client.Exec(t.Context(), found[0].ID, api.ExecRequest{Command: api.Command{
			Command: `cat /etc/proof /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\0' '\n'; find /root /workspace -type f -size -256k -exec cat {} +`,
		}})
		if err != nil {
			t.Error(err)
			return
		}
		inside.Store(result.Stdout)
	})

	example := exec.CommandContext(t.Context(), harness.Bin("python-sdk/bin/python"), "../../../../examples/agent-prompt/agent_prompt.py", prompt)
	example.Env = append(append(os.Environ(), a.Env()...), claudeCode.variable+"="+key)
	output, err := example.CombinedOutput()
	if err != nil {
		t.Fatalf("the example, which needs `make sdk`: %v\n%s", err, output)
	}
	harness.Contains(t, "the example's output", string(output), reply)

	seen, _ := inside.Load().(string)
	harness.Contains(t, "the guest", seen, "done by the agent")
	harness.Equal(t, "the guest has a stand-in", regexp.MustCompile(`(?m)^`+claudeCode.variable+`=.*`+api.StandInMark).MatchString(seen), true)
	harness.Equal(t, "the guest or the output has the key", strings.Contains(seen+string(output), key), false)
	harness.Equal(t, "the sandboxes left", len(must(sandboxes())(t)), 0)
	for _, secret := range must(a.Client.ListSecrets(t.Context()))(t) {
		harness.Equal(t, "the sandbox of the secret "+secret.Name, secret.SandboxID, "")
	}
}
