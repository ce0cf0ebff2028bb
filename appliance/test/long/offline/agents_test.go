//go:build long

package offline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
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
	if !strings.Contains(body, "toolu_1") {
		block, stop = `{"type":"tool_use","id":"toolu_1","name":"Bash","input":{}}`, "tool_use"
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

func TestAgents(t *testing.T) {
	for _, agent := range []struct {
		template, version, printed   string
		preset, variable, host, path string
		answer                       func(w http.ResponseWriter, body string)
	}{
		{"claude-code", "claude --version", "(Claude Code)", "anthropic", "ANTHROPIC_API_KEY", harness.Anthropic, "/v1/messages", answerAsAnthropic},
		{"codex", "codex --version", "codex-cli ", "openai", "OPENAI_API_KEY", harness.OpenAI, "/v1/responses", answerAsOpenAI},
	} {
		t.Run(agent.template, func(t *testing.T) {
			secret, key := createSecret(t, api.SecretSpec{Preset: agent.preset})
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
					agent.answer(w, string(body))
				}
			})
			g := newGuest(t, api.SandboxSpec{
				Template: agent.template, Secrets: map[string]string{agent.variable: secret},
				Egress: &api.EgressRules{Allow: []api.EgressRule{{Host: agent.host}}},
			})
			g.prints(t, agent.version+"; node --version; python3 --version; rg --version; git --version", agent.printed, "v22.", "Python 3.11", "ripgrep ", "git version")

			command := must(g.Client.GetTemplate(t.Context(), agent.template))(t).Defaults.AgentCmd
			must(g.Client.WriteFile(t.Context(), g.ID, "/tmp/agent_cmd", "", strings.NewReader(command)))(t)
			g.prints(t, `timeout 900 sh -c "$(cat /tmp/agent_cmd)" sh '`+prompt+`'; cat /etc/proof`, reply, "done by the agent")
		})
	}
}
