package mcp

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bearer"
	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
)

const (
	theKey   = "key"
	theToken = "token"
	boxID    = "0b9c7a52-6f0e-4c39-9d52-1f6f3a7e8b10"
	box      = "/v1/sandboxes/" + boxID
)

type routes map[string]http.HandlerFunc

// fakeAPI knows theKey and the tokens that start with theToken, and has only these routes.
func fakeAPI(handlers routes) http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range handlers {
		mux.Handle(pattern, handler)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderInstallation, "test")
		switch key := bearer.Of(r); {
		case key != theKey && !strings.HasPrefix(key, theToken):
			refusal(api.CodeUnauthorized, "unknown key")(w, r)
		case r.URL.Path != "/v1/caller":
			mux.ServeHTTP(w, r)
		case key == theKey:
			answer(api.Caller{Name: "someone"})(w, r)
		default:
			answer(api.Caller{Name: "someone", SandboxID: boxID})(w, r)
		}
	})
}

// answer sends each value as a line of JSON.
func answer(values ...any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, value := range values {
			fmt.Fprintln(w, encode(value))
		}
	}
}

func refusal(code api.Code, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(code.Status())
		answer(api.ErrorBody{Error: &api.Error{Code: code, Message: message}})(w, r)
	}
}

// mount returns the URL of /mcp in front of a fakeAPI.
func mount(t *testing.T, handlers routes) string {
	t.Helper()
	backend := fakeAPI(handlers)
	connect, stop := inprocess.Serve(backend)
	server := httptest.NewServer(Mount(backend, connect, nil, "1.2.3", slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { stop(); server.Close() })
	return server.URL + route
}

type withKey string

func (key withKey) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

// session is the SDK's own client, which speaks the newest protocol.
type session struct {
	*sdk.ClientSession
	t *testing.T
}

func open(t *testing.T, transport sdk.Transport) session {
	t.Helper()
	s, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return session{s, t}
}

func dial(t *testing.T, key string, handlers routes) session {
	t.Helper()
	return open(t, &sdk.StreamableClientTransport{Endpoint: mount(t, handlers), HTTPClient: &http.Client{Transport: withKey(key)}})
}

// call returns a result and its text, which it holds to the budget.
func (s session) call(name, args string) (*sdk.CallToolResult, string) {
	s.t.Helper()
	result, err := s.CallTool(s.t.Context(), &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(args)})
	check(s.t, err)
	text := result.Content[0].(*sdk.TextContent).Text
	if len(text) > budget+1024 {
		s.t.Errorf("%s gave %d bytes", name, len(text))
	}
	return result, text
}

func succeed[Out any](s session, name, args string) (out Out) {
	s.t.Helper()
	result, text := s.call(name, args)
	if result.IsError {
		s.t.Fatalf("%s %s: %s", name, args, text)
	}
	check(s.t, json.Unmarshal([]byte(text), &out))
	return out
}

func (s session) fail(name, args, want string) string {
	s.t.Helper()
	result, text := s.call(name, args)
	if !result.IsError || !strings.Contains(text, want) {
		s.t.Errorf("%s %.200s: got %.200q, want an error with %q", name, args, text, want)
	}
	return text
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func receive[T any](t *testing.T, what string, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(time.Minute):
		t.Fatalf("timed out waiting for %s", what)
		panic("unreachable")
	}
}

func TestAnnotationsAreHonest(t *testing.T) {
	listed, err := dial(t, theKey, nil).ListTools(t.Context(), nil)
	check(t, err)
	equal(t, "cache scope", listed.CacheScope, "private")
	var readOnly, destructive []string
	for _, tool := range listed.Tools {
		if tool.Annotations.ReadOnlyHint {
			readOnly = append(readOnly, tool.Name)
		}
		if *tool.Annotations.DestructiveHint {
			destructive = append(destructive, tool.Name)
		}
		if strings.HasPrefix(tool.Name, "run_") && !*tool.Annotations.OpenWorldHint {
			t.Errorf("%s is not open-world", tool.Name)
		}
		if schemas := encode([]any{tool.InputSchema, tool.OutputSchema}); tool.OutputSchema == nil || strings.Contains(schemas, `"null"`) {
			t.Errorf("%s has the schemas %s", tool.Name, schemas)
		}
	}
	equal(t, "read-only", strings.Join(readOnly, " "),
		"get_sandbox list_audit_events list_network_events list_sandboxes list_secrets list_snapshots list_templates")
	equal(t, "destructive", strings.Join(destructive, " "), "attach_secret create_preview delete_file delete_preview delete_sandbox "+
		"detach_secret run_agent run_command run_python signal_command spawn_command write_command write_file")
}

func TestATokenSeesOnlyItsSandbox(t *testing.T) {
	s := dial(t, theToken, routes{"GET /v1/audit": func(w http.ResponseWriter, r *http.Request) {
		answer(api.Page[api.AuditEvent]{Items: []api.AuditEvent{{SandboxID: r.FormValue("sandbox")}}})(w, r)
	}})
	listed, err := s.ListTools(t.Context(), nil)
	check(t, err)
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
		properties := tool.InputSchema.(map[string]any)["properties"].(map[string]any)
		if properties["sandbox"] != nil || properties["access"] != nil {
			t.Errorf("%s takes %v", tool.Name, properties)
		}
	}
	if !slices.Contains(names, "run_command") || slices.Contains(names, "delete_sandbox") {
		t.Errorf("the tools are %v", names)
	}
	equal(t, "the audit trail's sandbox", succeed[page[api.AuditEvent]](s, "list_audit_events", `{}`).Items[0].SandboxID, boxID)
	s.fail("list_audit_events", `{"sandbox":"other"}`, "sandbox: is not an argument")
	s.fail("list_audit_events", `{"Sandbox":"other"}`, "Sandbox: is not an argument")
	s.fail("create_preview", `{"port":80,"access":"public"}`, "access: is not an argument")
}

func TestBadArgumentsAreToolErrorsThatNameTheField(t *testing.T) {
	s := dial(t, theKey, nil)
	for _, c := range [][3]string{
		{"run_command", `{"command":"ls"}`, "invalid: sandbox: is required"},
		{"run_command", `{"sandbox":"a","command":null}`, "command: is required"},
		{"run_command", `{"sandbox":7,"command":"ls"}`, "sandbox: is not a string"},
		{"run_command", `{"sandbox":"a","command":""}`, "command: is empty"},
		{"run_command", `{"sandbox":"a","command":"ls","timeout":5}`, "timeout: is not an argument of this tool; remove it. It takes: [sandbox command"},
		{"run_command", `{"sandbox":"a","command":"ls","timeout_seconds":"5"}`, "invalid: timeout_seconds: has a JSON string"},
		{"run_command", `{"sandbox":"a","command":"ls","timeout_seconds":3601}`, "use 1 to 3600"},
		{"run_python", `{"sandbox":"a","code":"` + strings.Repeat("x", api.MaxCommandBytes+1) + `"}`, "code: must be at most"},
		{"spawn_command", `{"sandbox":"a"}`, "exactly one of command and prompt"},
		{"delete_sandbox", `{"sandbox":".."}`, "neither a name nor an ID"},
		{"signal_command", `{"sandbox":"a","command_id":".."}`, "command_id:"},
		{"detach_secret", `{"sandbox":"a","variable":".."}`, "not a valid variable name"},
		{"read_file", `{"sandbox":"a","path":"f","encoding":"hex"}`, "use utf8 or base64"},
		{"write_file", `{"sandbox":"a","path":"f","content":"?","encoding":"base64"}`, "content: is not base64"},
		{"list_audit_events", `{"since":"yesterday"}`, "since:"},
		{"list_network_events", `{"sandbox":"a","limit":-1}`, "limit:"},
		{"create_sandbox", `{"egress":{"allow":[{"hosts":["a"]}]}}`, `unknown field "hosts"`},
	} {
		s.fail(c[0], c[1], c[2])
	}
	for _, secrets := range []string{`{"A":"1234567"}`, `{"A":{"value":1234567}}`, `["1234567"]`, `{"A":{"token":"1234567"}}`} {
		if text := s.fail("create_sandbox", `{"inline_secrets":`+secrets+`}`, "input schema"); strings.Contains(text, "1234567") {
			t.Errorf("an error has a secret's value: %s", text)
		}
	}
}

func TestAPIErrorsKeepTheirCodeAndAreBounded(t *testing.T) {
	s := dial(t, theToken, routes{"POST " + box + "/pause": refusal(api.CodeGuestFailed, strings.Repeat("é", 100_000))})
	text := s.fail("pause_sandbox", `{}`, "guest_failed: éé")
	equal(t, "the end", text[len(text)-5:], "é...")
}

func TestAFailedCreateNamesTheSandbox(t *testing.T) {
	sb := api.Sandbox{ID: boxID, SandboxSpec: api.SandboxSpec{Name: "made-up"}, State: api.SandboxFailed, StatusMessage: "no such image"}
	s := dial(t, theKey, routes{"POST /v1/sandboxes": answer(sb), "GET " + box: answer(sb)})
	s.fail("create_sandbox", `{"from_image":"x"}`, "sandbox made-up failed, and remains until delete_sandbox removes it: no such image")
}

func TestASandboxThatIsSlowAndLargeIsStillDescribed(t *testing.T) {
	sb := api.Sandbox{ID: boxID, State: api.SandboxCreating}
	sb.Env, sb.Metadata = map[string]string{"PASSWORD": "hunter2"}, map[string]string{}
	for i := range api.MaxMetadataKeys {
		sb.Metadata[fmt.Sprint(i)] = strings.Repeat("€", 600)
	}
	s := dial(t, theToken, routes{
		"GET " + box + "/previews": answer(api.Page[api.Preview]{}),
		"GET " + box: func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("wait") != "" {
				<-r.Context().Done()
			}
			answer(sb)(w, r)
		},
	})
	_, text := s.call("get_sandbox", `{"wait":1}`)
	if !strings.Contains(text, boxID) || !strings.Contains(text, "shortened. It is not ready yet") || strings.Contains(text, "hunter2") {
		t.Errorf("got %s", text)
	}
}

func TestAPreviewChangesOnlyAsAsked(t *testing.T) {
	preview, puts := api.Preview{Port: 80, URL: "http://p", PreviewSpec: api.PreviewSpec{Access: api.PreviewPublic, RewriteHost: true}}, 0
	s := dial(t, theKey, routes{
		"GET " + box + "/previews/80":         func(w http.ResponseWriter, r *http.Request) { answer(preview)(w, r) },
		"POST " + box + "/previews/80/tokens": answer(api.PreviewToken{URL: "http://p?t"}),
		"PUT " + box + "/previews/80": func(w http.ResponseWriter, r *http.Request) {
			puts, preview.PreviewSpec = puts+1, api.PreviewSpec{}
			_ = json.NewDecoder(r.Body).Decode(&preview.PreviewSpec)
			answer(preview)(w, r)
		},
	})
	on := `{"sandbox":"` + boxID + `","port":80`
	equal(t, "public URL", succeed[previewOutput](s, "create_preview", on+`}`).URL, "http://p")
	s.fail("create_preview", on+`,"expires_in_seconds":60}`, "never expires")
	equal(t, "PUTs", puts, 0)
	equal(t, "private URL", succeed[previewOutput](s, "create_preview", on+`,"access":"private"}`).URL, "http://p?t")
	equal(t, "spec", preview.PreviewSpec, api.PreviewSpec{Access: api.PreviewPrivate, RewriteHost: true})
}
