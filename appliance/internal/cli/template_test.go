package cli

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestTemplateFlagsBecomeRequests(t *testing.T) {
	sum := withLocalFile(t)
	post, bodies := record(t, api.Template{})
	serve(t, map[string]http.HandlerFunc{"POST /": post, "GET /v1/archives/": answer(api.Archive{SHA256: sum})})
	got := expect(t, "template create t --no-wait --from-image i --registry-username u --run a --copy bin/x=local --copy-mode 0755 --run b "+
		"--allow h --secret T=s --start-cmd s --ready-cmd r --ready-timeout 1m --agent-cmd g --trigger k=v", "hunter2\n", 0)
	expectBody(t, bodies, `{"name":"t","from_image":"i","registry_auth":{"username":"u","password":"hunter2"},"steps":[{"run":"a"},`+
		`{"copy":{"destination":"bin/x","source":"local","sha256":"`+sum+`","mode":"0755"}},{"run":"b"}],"egress":{"allow":[{"host":"h"}]},`+
		`"secrets":{"T":"s"},"start_cmd":"s","ready_cmd":"r","ready_timeout_seconds":60,"agent_cmd":"g","triggers":{"k":"v"}}`)
	if strings.Contains(got.stdout+got.stderr, "hunter2") {
		t.Errorf("the password was printed: %+v", got)
	}
	expect(t, "template rebuild t --no-wait --cache", "", 0)
	expectBody(t, bodies, `{"cache":true}`)

	expect(t, "template create t --from-image i --registry-username u", "", exitFailed, "the password is empty", "--registry-password-file")
	expect(t, "template create t --from-image i --registry-password-file local", "", exitUsage, "needs --registry-username")
	expect(t, "template create t --from-template p --registry-username u", "", exitUsage, "--from-image")
	expect(t, "template create t --from-image i --copy local", "", exitUsage, "PATH=LOCAL")
	expect(t, "template update t --json", "", exitUsage, "nothing to change")
}

func fullTemplate() api.Template {
	return api.Template{
		ID: someID, State: api.BuildReady, Version: 2, Versions: []int{1, 2}, LatestBuild: &api.Build{Version: 2, State: api.BuildReady, CachedSteps: 1},
		Defaults: api.TemplateDefaults{Size: api.Size{DiskMiB: 4096}, PersistentPaths: []string{"/workspace", "/home"}, User: "agent"},
		TemplateSpec: api.TemplateSpec{
			Name: "t", FromImage: "i", RegistryAuth: &api.RegistryAuth{Username: "u"},
			Steps:          []api.Step{{Run: "a"}, {Copy: &api.Copy{Destination: "/d", File: api.File{Source: "gone", SHA256: "00", Directory: true, Exclude: []string{"x"}}}}},
			EgressPolicies: []string{"p"}, Egress: &api.EgressRules{Allow: []api.EgressRule{{Host: "h"}}}, Secrets: map[string]string{"T": "s"},
			Startup: api.Startup{StartCmd: "s", ReadyCmd: "r", ReadyTimeoutSeconds: 5}, AgentCmd: "g", Triggers: map[string]string{"k": "v"},
			Size: api.Size{VCPU: 2},
		},
	}
}

func TestTemplateUpdateKeepsWhatNoFlagNames(t *testing.T) {
	put, bodies := record(t, fullTemplate())
	serve(t, map[string]http.HandlerFunc{"GET /v1/templates/t": answer(fullTemplate()), "PUT /v1/templates/" + someID: put})
	for flags, change := range map[string]func(*api.TemplateSpec){
		"--name n":                                func(s *api.TemplateSpec) { s.Name = "n" },
		"--run b":                                 func(s *api.TemplateSpec) { s.Steps = append(s.Steps, api.Step{Run: "b"}) },
		"--run b --clear-steps":                   func(s *api.TemplateSpec) { s.Steps = []api.Step{{Run: "b"}} },
		"--from-image j":                          func(s *api.TemplateSpec) { s.FromImage = "j" },
		"--from-template p":                       func(s *api.TemplateSpec) { s.FromTemplate, s.FromImage, s.RegistryAuth = "p", "", nil },
		"--registry-password-file -":              func(s *api.TemplateSpec) { s.RegistryAuth.Password = "new" },
		"--ready-timeout 0":                       func(s *api.TemplateSpec) { s.ReadyTimeoutSeconds = 0 },
		"--unset vcpu --unset start_cmd":          func(s *api.TemplateSpec) { s.VCPU, s.StartCmd = 0, "" },
		"--trigger l=w --unset-secret T":          func(s *api.TemplateSpec) { s.Triggers["l"], s.Secrets = "w", nil },
		"--unset-allow h --egress-policy q":       func(s *api.TemplateSpec) { s.Egress, s.EgressPolicies = nil, []string{"p", "q"} },
		"--persistent-path /data":                 func(s *api.TemplateSpec) { s.PersistentPaths = []string{"/workspace", "/home", "/data"} },
		"--unset-persistent-path /home":           func(s *api.TemplateSpec) { s.PersistentPaths = []string{"/workspace"} },
		"--unset-egress-policy p --disk-mib 8192": func(s *api.TemplateSpec) { s.EgressPolicies, s.DiskMiB = nil, 8192 },
	} {
		expect(t, "template update t "+flags, "new", 0)
		var got api.TemplateSpec
		want, body := fullTemplate().TemplateSpec, <-bodies
		change(&want)
		if err := json.Unmarshal([]byte(body), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s sent %s, %v", flags, body, err)
		}
	}
	expect(t, "template update t --unset-trigger typo", "", exitFailed, `no trigger "typo"`)
	expect(t, "template update t --unset-persistent-path /home --unset-persistent-path /workspace", "", exitFailed, "needs a persistent path")
}

func TestTemplateUpdateLeavesARunningBuildAlone(t *testing.T) {
	template := fullTemplate()
	template.LatestBuild = &api.Build{Version: 3, State: api.BuildBuilding}
	serve(t, map[string]http.HandlerFunc{"GET /": answer(template)})
	expect(t, "template update t --run b", "", exitFailed, "is being built", "ingle template cancel t")
}

func TestTemplateViews(t *testing.T) {
	builtin := api.Template{TemplateSpec: api.TemplateSpec{Name: "base"}, Builtin: true, Description: "Debian with git"}
	serve(t, map[string]http.HandlerFunc{"/": answer(fullTemplate()), "GET /v1/templates": answer(api.Page[api.Template]{Items: []api.Template{builtin}})})
	expect(t, "template get t", "", 0, "Versions kept: 1, 2", "Cached steps: 1", "Registry user: u", "run a copy /d=gone (directory, without x)",
		"Triggers: k=v", "Sandboxes get: Disk: 4096 MiB User: agent Persistent paths: /workspace /home")
	expect(t, "template list", "", 0, "Debian with git")
}

// watcher calls seen once the text has been written.
type watcher struct {
	strings.Builder
	text string
	seen func()
}

func (w *watcher) Write(p []byte) (int, error) {
	defer func() {
		if strings.Contains(w.String(), w.text) {
			w.seen()
		}
	}()
	return w.Builder.Write(p)
}

func TestBuildLogIsShownAsItComes(t *testing.T) {
	template := fullTemplate()
	template.LatestBuild = &api.Build{Version: 3, State: api.BuildBuilding}
	serve(t, map[string]http.HandlerFunc{"/": answer(template), "GET /v1/templates/{ref}/builds/3/log": func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.WriteString(w, "\x1b[2J\ringle: é"); err != nil || http.NewResponseController(w).Flush() != nil || r.FormValue("follow") != "true" {
			t.Errorf("%s: %v", r.URL, err)
		}
		<-r.Context().Done()
	}})
	for line, want := range map[string]string{
		"rebuild t": "Building template t\n  \\x1b[2J\n  ingle: é\nThe build runs on.\n  Follow it with: ingle template logs -f t\n" +
			"  Cancel it with: ingle template cancel t\ningle: interrupted\n",
		"logs -f t": "\\x1b[2J\ningle: éingle: interrupted\n",
	} {
		ctx, interrupt := context.WithCancel(t.Context())
		out := &watcher{text: "é", seen: interrupt}
		code := (&app{stdout: out, stderr: out}).run(ctx, strings.Fields("template "+line))
		if interrupt(); code != exitInterrupted || out.String() != want {
			t.Errorf("%s: exit code %d after\n%s", line, code, out.String())
		}
	}
}

func TestBuildOutcomeDoesNotDependOnItsLog(t *testing.T) {
	cut := func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "1") }
	template := fullTemplate()
	serve(t, map[string]http.HandlerFunc{"/": answer(template), "GET /v1/templates/{ref}/builds/": cut})
	expect(t, "template rebuild t", "", 0, "The log was cut", "t ready 2")
	template.LatestBuild = &api.Build{Version: 3, State: api.BuildFailed, StatusMessage: "boom"}
	serve(t, map[string]http.HandlerFunc{"/": answer(template), "GET /v1/templates/{ref}/builds/": answer()})
	expect(t, "template rebuild t", "", exitFailed, "boom", "ingle template logs t", "keeps version 2")
}
