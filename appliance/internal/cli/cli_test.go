package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// serve points the environment at a server that has only these routes, for
// answers that a sound appliance will not give on demand.
func serve(t *testing.T, routes map[string]http.HandlerFunc) string {
	t.Helper()
	mux := http.NewServeMux()
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderInstallation, someID)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv(client.EnvEndpoint, server.URL)
	t.Setenv(client.EnvAPIKey, "key")
	t.Setenv(client.EnvCAFile, "")
	return server.URL
}

// answer returns a handler that sends each value as a line of JSON.
func answer(values ...any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, value := range values {
			if err := json.NewEncoder(w).Encode(value); err != nil {
				panic(err)
			}
		}
	}
}

type result struct {
	code           int
	stdout, stderr string
}

func ingle(ctx context.Context, stdin io.Reader, args ...string) result {
	var stdout, stderr strings.Builder
	extra := &cobra.Command{Use: "extra", RunE: func(*cobra.Command, []string) error { return errors.New("no\x1bpe") }}
	code := (&app{version: "1.2.3", stdin: stdin, stdout: &stdout, stderr: &stderr}).run(ctx, args, extra)
	return result{code, stdout.String(), stderr.String()}
}

func TestExitCodesAndMessages(t *testing.T) {
	serve(t, map[string]http.HandlerFunc{"GET /v1/sandboxes": answer(api.Page[api.Sandbox]{})})
	for line, want := range map[string]result{
		"version":                       {0, "ingle 1.2.3\n", ""},
		"sandbox list":                  {0, "", "No sandboxes yet"},
		"sandbox list --state paused":   {0, "", "No sandbox matches"},
		"sandbox list --json":           {0, "[]\n", ""},
		"extra":                         {1, "", `ingle: no\x1bpe` + "\n"},
		"extra --endpoint x":            {2, "", "unknown flag"},
		"sandboxes":                     {2, "", "Did you mean"},
		"sandbox lsit":                  {2, "", `unknown command "lsit"`},
		"sandbox get":                   {2, "", "ingle sandbox get NAME"},
		"sandbox create --env A":        {2, "", "KEY=VALUE"},
		"sandbox create --env A=\xff":   {2, "", "UTF-8"},
		"sandbox create --vcpu 0":       {2, "", "above zero"},
		"sandbox create --max-cost NaN": {2, "", "an amount"},
		"sandbox create --template t --from-sandbox s": {2, "", "none of the others"},
		"sandbox fork":                     {2, "", "--snapshot"},
		"sandbox fork s a b --count 2":     {2, "", "one NAME"},
		"template create t":                {2, "", "from-template"},
		"secret create s":                  {2, "", "--host"},
		"secret create s hunter2":          {2, "", "too many arguments"},
		"secret rotate s --value=hunter2":  {2, "", "unknown flag"},
		"secret rotate s":                  {1, "", "the value is empty"},
		"cp a b":                           {2, "", "NAME:PATH"},
		"cp a:b c:d":                       {2, "", "./"},
		"exec box ls":                      {125, "", "put --"},
		"exec box --":                      {125, "", "put --"},
		"exec box --nope -- ls":            {125, "", "unknown flag"},
		"exec box -- echo \xff":            {125, "", "UTF-8"},
		"exec box --endpoint nope -- true": {125, "", "not a URL"},
	} {
		got := ingle(t.Context(), strings.NewReader(""), strings.Fields(line)...)
		if got.code != want.code || got.stdout != want.stdout || !strings.Contains(got.stderr, want.stderr) || strings.Contains(got.stderr, "hunter2") {
			t.Errorf("ingle %s: got %+v, want %+v", line, got, want)
		}
	}
}

func TestFlagsBecomeRequests(t *testing.T) {
	bodies := make(chan string, 1)
	serve(t, map[string]http.HandlerFunc{"POST /": func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		bodies <- string(body)
		answer(struct{}{})(w, r)
	}})
	for line, want := range map[string]string{
		`sandbox create b --no-wait --env A=x,y="z" --env B= --metadata k,1=a=b --secret T=s --egress-policy p --memory-mib 512`: `{"name":"b",` +
			`"egress_policies":["p"],"secrets":{"T":"s"},"env":{"A":"x,y=\"z\"","B":""},"metadata":{"k,1":"a=b"},"memory_mib":512}`,
		"template create t --no-wait --from-image i --run a,b --user u --env A=1 --run c --workdir /w": `{"name":"t","from_image":"i",` +
			`"steps":[{"run":"a,b"},{"user":"u"},{"env":{"A":"1"}},{"run":"c"},{"workdir":"/w"}]}`,
		"secret create s --host h":                 `{"name":"s","hosts":["h"],"auth":{"type":"bearer"},"value":"v"}`,
		"secret create s --host h --auth-header X": `{"name":"s","hosts":["h"],"auth":{"type":"api-key","header":"X"},"value":"v"}`,
	} {
		if got := ingle(t.Context(), strings.NewReader("v\n"), strings.Fields(line)...); got.code != 0 {
			t.Fatalf("ingle %s: %+v", line, got)
		}
		if got := <-bodies; got != want {
			t.Errorf("ingle %s sent\n%s, want\n%s", line, got, want)
		}
	}
}

func TestConnectionFlagsWin(t *testing.T) {
	endpoint := serve(t, map[string]http.HandlerFunc{"GET /v1/caller": func(w http.ResponseWriter, r *http.Request) {
		answer(api.Caller{Name: r.Header.Get("Authorization")})(w, r)
	}})
	t.Setenv(client.EnvEndpoint, "not a URL")
	keyFile := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(keyFile, []byte("from-file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := ingle(t.Context(), nil, "whoami", "--endpoint", endpoint, "--api-key-file", keyFile); !strings.Contains(got.stdout, "Bearer from-file\n") {
		t.Errorf("got %+v", got)
	}
}

func TestFailedCreateIsEscaped(t *testing.T) {
	sb := api.Sandbox{ID: someID, SandboxSpec: api.SandboxSpec{Name: "box"}, State: api.SandboxFailed, StatusMessage: "\x1b[2Jboom"}
	serve(t, map[string]http.HandlerFunc{"/": answer(sb)})
	got := ingle(t.Context(), nil, "sandbox", "create", "box", "--json")
	if got.code != 1 || got.stdout != "" || !strings.Contains(got.stderr, `\x1b[2Jboom`) || !strings.Contains(got.stderr, "ingle sandbox delete box") {
		t.Errorf("got %+v", got)
	}
}

func TestExecNeverFakesSuccess(t *testing.T) {
	start := api.StreamEvent{Type: api.EventStart, CommandID: "c"}
	for name, events := range map[string][]any{
		"cut stream":      {start},
		"error event":     {start, api.StreamEvent{Type: api.EventError, Error: &api.Error{Code: api.CodeGuestFailed, Message: "gone"}}},
		"impossible code": {start, api.StreamEvent{Type: api.EventExit, Exit: &api.Exit{ExitCode: 256}}},
	} {
		serve(t, map[string]http.HandlerFunc{"/v1/sandboxes/box/exec/stream": answer(events...), "/": answer()})
		if got := ingle(t.Context(), strings.NewReader(""), "exec", "box", "--", "true"); got.code != 125 || !strings.HasPrefix(got.stderr, "ingle: ") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestInterruptEndsABlockedUpload(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	outcome := make(chan error, 1)
	serve(t, map[string]http.HandlerFunc{
		"GET /v1/sandboxes/box/files/stat": answer(api.FileInfo{Type: api.FileRegular}),
		"PUT /v1/sandboxes/box/files": func(_ http.ResponseWriter, r *http.Request) {
			if _, err := r.Body.Read(make([]byte, 1)); err != nil {
				t.Error(err)
			}
			interrupt()
			_, err := io.Copy(io.Discard, r.Body)
			outcome <- err
		},
	})
	silent, w := io.Pipe()
	defer w.Close()
	if got := ingle(ctx, io.MultiReader(strings.NewReader("part"), silent), "cp", "-", "box:f"); got.code != 130 {
		t.Fatalf("got %+v", got)
	}
	if err := <-outcome; err == nil {
		t.Error("the server took part of the input for all of it")
	}
}
