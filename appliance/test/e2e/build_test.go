package e2e

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// richImage has all that a layer can lose. Each of its greps has CAP_NET_RAW.
func richImage(t *testing.T) string {
	const netRaw = "\x01\x00\x00\x02\x00\x20\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	capable := func(name string) harness.Entry {
		entry := harness.File(name, 0o755, string(must(os.ReadFile(harness.Cached("busybox/bin/busybox")))(t)))
		entry.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": netRaw}
		return entry
	}
	owned := harness.File("t/image/owned", 0o6750, "o")
	owned.Uid, owned.Gid = 12, 34
	return harness.Push(t, "rich:1", harness.Image(t, v1.Config{Env: []string{"FROM_IMAGE=1"}, User: "nobody", WorkingDir: "/t"},
		must(harness.Tar(owned, harness.Entry{Header: tar.Header{Name: "t/image/twin", Typeflag: tar.TypeLink, Linkname: owned.Name}},
			harness.File("t/image/hidden/a", 0o644, ""), harness.File("t/emptied/a", 0o644, ""), harness.File("t/removed", 0o644, ""),
			capable("caps/image/grep"), capable("caps/step/grep")))(t),
		must(harness.Tar(harness.File("t/image/hidden/.wh..wh..opq", 0, "")))(t)))
}

func TestCachedStepsGiveTheSameRoot(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	const windows = "\ufeffone\r\ntwo\r\n"
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "tool"), []byte(windows), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "left.out"), nil, 0o600))
	check(t, os.Symlink("tool", filepath.Join(dir, "link")))
	source := api.File{Source: dir, Exclude: []string{"*.out"}, Owner: "nobody"}
	var err error
	source.SHA256, source.Directory, err = a.Client.UploadSource(ctx, dir, source.Exclude)
	check(t, err)

	template, err := build(t, a, api.TemplateSpec{FromImage: richImage(t), Steps: []api.Step{
		{Run: `test "$(id -un) $PWD $FROM_IMAGE" = "nobody /t 1"`},
		{User: "root"},
		{Run: "\ufeffset -e\r\nrm -r removed emptied\r\nmkdir emptied made brief\r\necho a >made/a; ln made/a made/b; touch emptied/new brief/file /caps/step/grep\r\n" +
			"chown 5:6 made/a; chmod 4711 made/a; mkfifo made/pipe; (sleep 9999 &)\r\n"},
		{Copy: &api.Copy{Destination: "made", File: source}},
		{Copy: &api.Copy{Destination: "/t/new/inline", File: api.File{Content: new(windows), Mode: "0600", Owner: "7:8"}}},
		{Env: map[string]string{"LATER": "2"}},
		{Run: "exit 3"},
	}})
	if err == nil || template.LatestBuild.CachedSteps != 0 {
		t.Fatalf("the first build gave %+v, %v", template.LatestBuild, err)
	}
	contains(t, "the failure", err.Error(), "steps[6]", "exit code 3")

	// Appending to one name of a file and renaming a directory work only if the
	// cached steps are where uncached ones would be.
	spec := template.TemplateSpec
	spec.Steps[6].Run = `set -e; ! pidof sleep || exit; echo $LATER >>made/a; rm -r brief; was=$(stat -c %i made); mv made moved; test $(stat -c %i moved) = $was`
	must(a.Client.UpdateTemplate(ctx, template.ID, spec))(t)
	template = must(a.Client.WaitTemplate(ctx, template.ID, nil))(t)
	equal(t, "steps reused after a failure", template.LatestBuild.CachedSteps, 6)
	contains(t, "the log", buildLog(t, a, template.ID, 2), "==> step 4 of 7: copy to made: cached\n")
	must(a.Client.RebuildTemplate(ctx, template.ID, api.RebuildRequest{}))(t)
	template = must(a.Client.WaitTemplate(ctx, template.ID, nil))(t)
	equal(t, "steps reused by a rebuild", template.LatestBuild.CachedSteps, 0)
	equal(t, "the versions", fmt.Sprint(template.Versions), "[2 3]")
	equal(t, "the defaults", fmt.Sprint(template.Defaults.Env, template.Defaults.User, template.Defaults.WorkingDir), "map[FROM_IMAGE:1 LATER:2]root/t")

	for _, version := range template.Versions {
		sb := a.Sandbox(t, api.SandboxSpec{Template: template.ID, TemplateVersion: version})
		equal(t, "the sandbox's version", sb.TemplateVersion, version)
		equal(t, fmt.Sprint("the files of version ", version), a.Sh(t, sb.ID, `echo * image/hidden/*; stat -c '%n %a %u:%g %h' emptied/* image/*n image/owned moved/* new/*; cat moved/b`),
			"emptied image moved new image/hidden/*\nemptied/new 644 0:0 1\nimage/hidden 755 0:0 2\nimage/twin 6750 12:34 2\nimage/owned 6750 12:34 2\n"+
				"moved/a 4711 5:6 2\nmoved/b 4711 5:6 2\nmoved/link 777 65534:65534 1\nmoved/pipe 644 0:0 1\nmoved/tool 755 65534:65534 1\nnew/inline 600 7:8 1\na\n2")
		equal(t, "copied bytes", readFile(t, a, sb.ID, "moved/link")+readFile(t, a, sb.ID, "new/inline"), windows+windows)
		equal(t, "capabilities", a.Sh(t, sb.ID, `su -s /bin/sh nobody -c 'for grep in /caps/*/grep; do $grep CapEff /proc/self/status; done'`),
			"CapEff:\t0000000000002000\nCapEff:\t0000000000002000")
	}

	must(a.Client.RebuildTemplate(ctx, template.ID, api.RebuildRequest{Cache: true}))(t)
	equal(t, "steps reused when all can be", must(a.Client.WaitTemplate(ctx, template.ID, nil))(t).LatestBuild.CachedSteps, 7)
	equal(t, "boots of a build machine for them", strings.Count(buildLog(t, a, template.ID, 4), "build machine"), 0)
}

func TestABuildHasSecretsAndItsStartCommandIsSavedRunning(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	service := harness.Serve(t, harness.Service, answer("served"))
	token := createSecret(t, a, "real-token", api.SecretAuth{Type: api.AuthBearer}, harness.Service)
	egress := &api.EgressRules{Allow: []api.EgressRule{{Host: harness.Service}}}
	template := must(build(t, a, api.TemplateSpec{
		FromTemplate: a.Tiny(t), Egress: egress, Secrets: map[string]string{"TOKEN": token.ID}, AgentCmd: `echo "$1"`,
		Steps: []api.Step{{Run: `echo $TOKEN >/stand-in; wget -qO /fetched --header "Authorization: Bearer $TOKEN" http://broker.internal/TOKEN/`}},
		Startup: api.Startup{
			StartCmd: `nslookup -type=a ` + harness.Service + ` | grep -o '198\.19[.0-9]*' >/run/address; echo "[$TOKEN]" >/run/started; exec sleep 9999`,
			ReadyCmd: "test -s /run/started",
		},
	}))(t)
	equal(t, "what the upstream got", service.Requests()[0].Header.Get("Authorization"), "Bearer real-token")
	use := must(a.Client.SecretNetworkLog(ctx, token.ID, api.NetworkQuery{}))(t).Items[0]
	equal(t, "the secret's log", use.TemplateName+use.SandboxName, template.Name)

	sb := a.Sandbox(t, api.SandboxSpec{Template: template.ID, Egress: egress})
	equal(t, "the guest", a.Sh(t, sb.ID, `echo "[$TOKEN]" $(cat /run/started /fetched) $(pidof sleep | wc -w)`), "[] [] served 1")
	contains(t, "an address in the saved memory", rawGet(t, a, sb.ID, "$(cat /run/address) 80", harness.Service, "/"), "served")
	before := len(service.Requests())
	rawGet(t, a, sb.ID, "broker.internal 80", "broker.internal", "/"+token.Name+"/", "Authorization: Bearer $(cat /stand-in)")
	equal(t, "requests with the build's stand-in", len(service.Requests()), before)

	child, err := build(t, a, api.TemplateSpec{FromTemplate: template.ID, Startup: api.Startup{StartCmd: "echo no port; exit 9", ReadyCmd: "false"}})
	contains(t, "a start command that fails", fmt.Sprint(err), "start command", "exit code 9", "no port")
	equal(t, "the child's agent command", child.Defaults.AgentCmd, `echo "$1"`)
}

func TestABuildIsFollowedAndCancelled(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	spec := api.TemplateSpec{Name: "cancelled", FromTemplate: a.Tiny(t), Steps: []api.Step{{Run: "echo under way; sleep 9999"}}}
	template := must(a.Client.CreateTemplate(ctx, spec))(t)
	removeAtEnd(t, a.Client.DeleteTemplate, template.ID)
	waiting := must(a.Client.CreateSandbox(ctx, api.SandboxSpec{Template: template.ID}))(t)
	removeAtEnd(t, a.Client.DeleteSandbox, waiting.ID)

	log := must(a.Client.FollowBuildLog(ctx, template.ID, 1))(t)
	defer log.Close()
	lines := bufio.NewReader(log)
	for line := ""; line != "under way\n"; {
		line = must(lines.ReadString('\n'))(t)
	}
	scratch := filepath.Join(a.DataDir, "templates", "builds", "*", "scratch")
	equal(t, "scratch directories during the build", len(must(filepath.Glob(scratch))(t)), 1)
	equal(t, "the state", must(a.Client.CancelBuild(ctx, template.ID))(t).State, api.BuildCancelled)
	equal(t, "the rest of the log", string(must(io.ReadAll(lines))(t)), "==> the build was cancelled\n")
	equal(t, "scratch directories after it", len(must(filepath.Glob(scratch))(t)), 0)
	contains(t, "a sandbox that waited", fmt.Sprint(errOf(a.Client.WaitSandbox(ctx, waiting.ID, nil))), "template cancelled was cancelled; rebuild")

	again := must(a.Client.UpdateTemplate(ctx, template.ID, spec))(t).LatestBuild
	equal(t, "after an update with the same spec", fmt.Sprint(again.Version, " ", again.State), "2 building")
	must(a.Client.CancelBuild(ctx, template.ID))(t)
	equal(t, "a rebuild with no body", decode[api.Template](t, request(t, a, http.MethodPost, "/v1/templates/cancelled/rebuild", "")).LatestBuild.Version, 3)
}

func TestAPrivateRegistry(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	const password = "registry-password-4711"
	template, err := build(t, a, api.TemplateSpec{FromImage: harness.PrivateImage(t, password), RegistryAuth: &api.RegistryAuth{Username: "robot", Password: "wrong"}})
	contains(t, "a wrong password", fmt.Sprint(err), "registry_auth")
	spec := template.TemplateSpec
	update := func(username string, password api.SecretValue) (*api.Template, error) {
		spec.RegistryAuth = &api.RegistryAuth{Username: username, Password: password}
		return a.Client.UpdateTemplate(ctx, template.ID, spec)
	}
	must(update("robot", password))(t)
	must(a.Client.WaitTemplate(ctx, template.ID, nil))(t)
	for _, given := range []api.SecretValue{"", password} {
		template = must(update("robot", given))(t)
		equal(t, "the build and the revision", fmt.Sprint(template.LatestBuild.Version, template.RegistryAuthRevision), "2 2")
	}
	refused(t, errOf(update("another", "")), api.CodeInvalid, "registry_auth.password")
	database := must(filepath.Glob(filepath.Join(a.DataDir, "*.db*")))(t)
	if shown := string(must(json.Marshal(template))(t)) + a.Log() + buildLog(t, a, template.ID, 2); len(database) == 0 ||
		strings.Contains(shown, password) || len(filesWith(t, password, database...)) > 0 {
		t.Errorf("the password is shown, or is stored in clear text in %v", database)
	}
}
