package cli

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

// record returns a handler that answers with a value, and where it puts each request's body.
func record(t *testing.T, value any) (http.HandlerFunc, chan string) {
	bodies := make(chan string, 8)
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		bodies <- string(body)
		answer(value)(w, r)
	}, bodies
}

// withLocalFile moves to a new directory that holds the file "local", and returns its digest.
func withLocalFile(t *testing.T) string {
	t.Chdir(t.TempDir())
	const content = "\ufeffa\r\n"
	if err := os.WriteFile("local", []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
}

// expect runs a command line, and checks its exit code and that it prints each
// of parts, with runs of spaces as one, and no raw escape character.
func expect(t *testing.T, line, stdin string, code int, parts ...string) result {
	t.Helper()
	got := ingle(t.Context(), strings.NewReader(stdin), strings.Fields(line)...)
	text := strings.Join(strings.Fields(got.stdout+got.stderr), " ")
	if got.code != code || strings.Contains(text, "\x1b") {
		t.Fatalf("ingle %s: got %+v, want exit code %d", line, got, code)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("ingle %s: %q is missing from\n%s%s", line, part, got.stdout, got.stderr)
		}
	}
	return got
}

func expectBody(t *testing.T, bodies chan string, want string) {
	t.Helper()
	if got := <-bodies; got != want {
		t.Errorf("sent\n%s, want\n%s", got, want)
	}
}

func TestWorkspaceFlagsBecomeRequests(t *testing.T) {
	sum := withLocalFile(t)
	create, bodies := record(t, api.Sandbox{})
	serve(t, map[string]http.HandlerFunc{"POST /v1/sandboxes": create, "GET /v1/archives/": answer(api.Archive{SHA256: sum})})
	flags := " --no-wait --file /b=local --file-mode 0600 --file /a=local --file-owner u:g --setup-script-file - --setup-version 2 " +
		"--setup-timeout 2m --start-cmd s --ready-cmd r --ready-timeout 9 --desired-state paused"
	want := `"files":{"/a":{"source":"local","sha256":"` + sum + `","owner":"u:g"},"/b":{"source":"local","sha256":"` + sum + `","mode":"0600"}},` +
		`"setup_script":"a\r\n","setup_version":2,"setup_timeout_seconds":120,"start_cmd":"s","ready_cmd":"r","ready_timeout_seconds":9,"desired_state":"paused"}`
	for line, start := range map[string]string{
		"create --template-version latest": `{`, "create --template-version 3": `{"template_version":3,`, "fork box": `{"from_sandbox":"box",`,
	} {
		expect(t, "sandbox "+line+flags, "a\r\n", 0)
		expectBody(t, bodies, start+want)
	}
	expect(t, "sandbox create --no-wait --file /d=. --file-exclude a --file-exclude b", "", 0)
	if got := <-bodies; !strings.HasSuffix(got, `"directory":true,"exclude":["a","b"]}}}`) {
		t.Errorf("a directory gave %s", got)
	}
}

func TestBadWorkspaceFlagsSendNothing(t *testing.T) {
	withLocalFile(t)
	serve(t, map[string]http.HandlerFunc{"/": func(_ http.ResponseWriter, r *http.Request) { t.Errorf("sent %s %s", r.Method, r.URL) }})
	for line, want := range map[string]string{
		"create --file local":                          "PATH=LOCAL",
		"create --file local=/a":                       "absolute path",
		"create --file /a=local --file /a=local":       "another --file",
		"create --file-mode 0600 --file /a=local":      "after the --file",
		"create --desired-state stopped":               "running, paused",
		"create --template-version 0":                  "or latest",
		"create --template-version 1 --from-sandbox s": "none of the others",
		"update box --start-cmd=":                      "empty",
		"update box --unset files":                     "setup_script, start_cmd",
		"token box --expires-in 0":                     "1s to 168h",
		"token box --expires-in 169h":                  "1s to 168h",
		"revoke-token box ingle_token_hunter2":         "not the token",
	} {
		if got := expect(t, "sandbox "+line, "", exitUsage, want); strings.Contains(got.stderr, "hunter2") {
			t.Errorf("%s repeats the token: %s", line, got.stderr)
		}
	}
	expect(t, "sandbox create --file /a=local --file /b=missing", "", exitFailed, "the local source of /b")
	for script, want := range map[string]string{
		"": "empty", "\xff\xfea\x00": "UTF-16", "\xe9": "UTF-8", strings.Repeat("a", api.MaxCommandBytes+1): "over 120.0 KiB",
	} {
		expect(t, "sandbox create --setup-script-file -", script, exitFailed, want)
	}
}

func preparedSandbox(p api.Preparation) api.Sandbox {
	return api.Sandbox{
		ID: someID, State: api.SandboxRunning, LatestTemplateVersion: 3, PersistentPaths: []string{"/workspace", "/home"}, Preparation: &p,
		SandboxSpec: api.SandboxSpec{Name: "box", TemplateVersion: 2, Workspace: api.Workspace{
			Files:       map[string]api.File{"/old": {Source: "d", Directory: true}, "/inline": {Content: new(""), Mode: "0600"}},
			SetupScript: "true", Startup: api.Startup{StartCmd: "serve"},
		}},
	}
}

func TestUpdateChangesOnlyTheNamedPartsOfAWorkspace(t *testing.T) {
	sum := withLocalFile(t)
	sb := preparedSandbox(api.Preparation{State: api.PreparationReady, SetupVersion: new(0)})
	patch, bodies := record(t, sb)
	serve(t, map[string]http.HandlerFunc{"GET /v1/sandboxes/": answer(sb), "PATCH /": patch, "GET /v1/archives/": answer(api.Archive{SHA256: sum})})
	for flags, want := range map[string]struct{ body, note string }{
		"--file /new=local --unset-file /old": {body: `{"files":{"/inline":{"content":"","mode":"0600"},"/new":{"source":"local","sha256":"` + sum + `"}}}`},
		"--unset start_cmd --unset desired_state --unset setup_script --setup-version 0 --ready-timeout 0": {
			body: `{"setup_script":"","setup_version":0,"start_cmd":"","ready_timeout_seconds":0,"desired_state":""}`,
		},
		"--setup-script-file -":     {`{"setup_script":"new"}`, "not run. Run it with: ingle sandbox update box --setup-version 1"},
		"--template-version latest": {`{"template_version":3}`, "from template version 2 to 3, which ends its processes and discards every file outside /workspace, /home"},
	} {
		expect(t, "sandbox update box "+flags, "new", 0, want.note)
		expectBody(t, bodies, want.body)
	}
	expect(t, "sandbox update box --template-version 2", "", 0, "has template version 2 already")
	expect(t, "sandbox update box --unset-file /typo", "", exitFailed, `no entry for the file "/typo"`)
	if len(bodies) > 0 {
		t.Errorf("sent %s", <-bodies)
	}
	sb.LatestTemplateVersion = 0
	if version, err := moveTo(&sb, latestVersion); err == nil {
		t.Errorf("the latest version of a deleted template is %v", version)
	}
}

func TestFailedPreparationSaysHowToGoOn(t *testing.T) {
	for step, command := range map[string]string{api.StepSetupScript: api.CommandSetup, api.StepReadyCmd: api.CommandStart} {
		sb := preparedSandbox(api.Preparation{State: api.PreparationFailed, Step: step, Message: "its output ends:\n\x1b[1mboom\n"})
		serve(t, map[string]http.HandlerFunc{"/": answer(sb), "GET /v1/sandboxes": answer(api.Page[api.Sandbox]{Items: []api.Sandbox{sb}})})
		parts := []string{step, `\x1b[1mboom`, "ingle command logs box " + command, "ingle sandbox prepare box"}
		for _, line := range []string{"create box", "fork other box", "prepare box", "update box --setup-version 1"} {
			if got := expect(t, "sandbox "+line, "", exitFailed, parts...); strings.Contains(got.stderr, "delete") {
				t.Errorf("%s suggests a delete: %s", line, got.stderr)
			}
		}
		// An earlier failure is not that of an unrelated update.
		expect(t, "sandbox update box --metadata a=b", "", 0)
		expect(t, "sandbox get box", "", 0, append(parts, "2 (latest is 3)", "--template-version latest", "discards every file outside /workspace",
			"/inline (inline, mode 0600) /old=d (directory)", "version 0 has not succeeded yet", "Start command: serve")...)
		expect(t, "sandbox list", "", 0, "box running failed ("+step+")", "2 (latest is 3)")
	}
}

func TestPreparationHintIsNotRepeated(t *testing.T) {
	const command = "ingle command logs box " + api.CommandSetup
	sb := preparedSandbox(api.Preparation{State: api.PreparationFailed, Step: api.StepSetupScript, Message: "boom\nSee " + command})
	if got := preparationError(&sb).Error(); strings.Count(got, command) != 1 {
		t.Errorf("got %s", got)
	}
}

func TestTokenIsAloneOnStdout(t *testing.T) {
	create, bodies := record(t, api.Token{ID: someID, Token: "ingle_token_X"})
	serve(t, map[string]http.HandlerFunc{"POST /v1/sandboxes/box/tokens": create, "DELETE /v1/sandboxes/box/tokens/" + someID: answer()})
	got := expect(t, "sandbox token box --expires-in 2h", "", 0, "ingle sandbox revoke-token box "+someID)
	if got.stdout != "ingle_token_X\n" || strings.Contains(got.stderr, "ingle_token_X") {
		t.Errorf("got %+v", got)
	}
	expectBody(t, bodies, `{"expires_in_seconds":7200}`)
	expect(t, "sandbox token box --json", "", 0, `"token": "ingle_token_X"`)
	expect(t, "sandbox revoke-token box "+someID, "", 0, "Revoked token "+someID)
}

func TestHostList(t *testing.T) {
	serve(t, map[string]http.HandlerFunc{"GET /v1/hosts": answer(api.Page[api.Host]{Items: []api.Host{{
		Name: "h", State: api.HostReady, VMM: api.VMM{Name: "qemu", Version: "7", Emulated: true}, Sandboxes: 5, RunningSandboxes: 2,
		VCPU: api.Capacity{Total: 4, Used: 3}, MemoryMiB: api.Capacity{Total: 8192, Limit: new(int64(12288))},
	}}})})
	expect(t, "host list", "", 0, "h ready qemu 7 (emulated) 2 of 5 3 (4 total) 0 B of 12.0 GiB (8.0 GiB total)")
}
