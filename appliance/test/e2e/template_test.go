package e2e

import (
	"archive/tar"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// build makes a template of the tiny size, which is deleted when the test ends.
func build(t *testing.T, a *harness.Appliance, spec api.TemplateSpec) (*api.Template, error) {
	t.Helper()
	spec.Name, spec.Size = rand.Text(), harness.TinySize
	if spec.FromArchive != "" {
		spec.ArchiveSHA256 = must(a.Client.UploadArchive(t.Context(), spec.FromArchive))(t).SHA256
	}
	template := must(a.Client.CreateTemplate(t.Context(), spec))(t)
	removeAtEnd(t, a.Client.DeleteTemplate, template.ID)
	return a.Client.WaitTemplate(t.Context(), template.ID, nil)
}

func buildLog(t *testing.T, a *harness.Appliance, template string, version int) string {
	t.Helper()
	log := must(a.Client.BuildLog(t.Context(), template, version))(t)
	defer log.Close()
	return string(must(io.ReadAll(log))(t))
}

func tempFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o644))
	return path
}

func TestTemplatesFromImages(t *testing.T) {
	a := harness.Shared(t)
	image := harness.Image(t, v1.Config{Env: []string{"FROM_IMAGE=a=b"}, User: "nobody", WorkingDir: "/srv/app"},
		must(harness.Tar(harness.File("etc/gone", 0o644, ""), harness.File("home/seeded", 0o4755, "seed")))(t),
		must(harness.Tar(harness.File("etc/.wh.gone", 0, "")))(t))
	saved := filepath.Join(t.TempDir(), "image.tar")
	check(t, tarball.WriteToFile(saved, must(name.NewTag("example.com/saved"))(t), image))

	for _, spec := range []api.TemplateSpec{{FromImage: harness.Push(t, "layered:1", image)}, {FromArchive: saved}} {
		id := a.Sandbox(t, api.SandboxSpec{Template: must(build(t, a, spec))(t).ID}).ID
		equal(t, "the guest", a.Sh(t, id, "echo $FROM_IMAGE $(id -un) $PWD $(ls /etc/gone 2>/dev/null) $(stat -c %a /home/seeded)"), "a=b nobody /srv/app 4755")
	}

	_, err := build(t, a, api.TemplateSpec{FromImage: harness.RegistryHost() + "/absent:1"})
	if err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("a missing image gave %v", err)
	}
}

func TestAnArchiveCannotWriteOutsideTheImage(t *testing.T) {
	a, outside := harness.Shared(t), t.TempDir()
	symlink := harness.Entry{Header: tar.Header{Name: "escape", Typeflag: tar.TypeSymlink, Linkname: outside}}
	image := harness.Image(t, v1.Config{}, must(harness.Tar(symlink, harness.File("escape/through-link", 0o644, ""), harness.File(outside+"/absolute", 0o644, "")))(t))
	id := a.Sandbox(t, api.SandboxSpec{Template: must(build(t, a, api.TemplateSpec{FromImage: harness.Push(t, "escape:1", image)}))(t).ID}).ID
	equal(t, "inside the image", a.Sh(t, id, "ls "+outside), "absolute\nthrough-link")

	climber := strings.Repeat("../", 20) + outside[1:] + "/climbed"
	failed, err := build(t, a, api.TemplateSpec{FromArchive: tempFile(t, must(harness.Tar(harness.File(climber, 0o644, "")))(t))})
	if err == nil || !strings.Contains(err.Error(), "../../") {
		t.Errorf("an entry that climbs out gave %v", err)
	}
	equal(t, "files outside the image", len(must(os.ReadDir(outside))(t)), 0)
	refused(t, errOf(a.Client.CreateSandbox(t.Context(), api.SandboxSpec{Template: failed.ID})), api.CodeInvalid, "template")
}

func TestStepsAndVersions(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	harness.Serve(t, harness.Service, answer("fetched"))
	onHost := filepath.Join(t.TempDir(), "ran")
	spec := api.TemplateSpec{
		FromTemplate:    a.Tiny(t),
		EgressPolicies:  []string{createPolicy(t, a, api.EgressRule{Host: harness.Service}).ID, createPolicy(t, a, api.EgressRule{Host: harness.Other}).ID},
		PersistentPaths: []string{"/data/"},
		Steps: []api.Step{
			{Env: map[string]string{"GREETING": "hi $USER"}},
			{Run: "mkdir -p " + filepath.Dir(onHost) + " && uname -r >" + onHost + " && echo building && (sleep 9999 &)"},
			{Run: "rm /bin/vi; rm -r /root; mkdir /root; wget -qO /fetched http://" + harness.Service + "; ln /fetched /linked; chmod 4750 /fetched"},
			{User: "agent"},
			{Workdir: "/data"},
			{Workdir: "project"},
			{Run: `echo "$GREETING" >made; ln made twin`},
		},
	}
	template := must(build(t, a, spec))(t)
	spec = template.TemplateSpec
	if _, err := os.Stat(onHost); err == nil {
		t.Error("a step ran on the host")
	}
	contains(t, "the log", buildLog(t, a, template.ID, 1), "step 2 of 7", "building\n", "egress allowed: "+harness.Service)

	first := a.Sandbox(t, api.SandboxSpec{Template: template.Name}).ID
	writeFile(t, a, first, "uploaded", "work")
	equal(t, "the guest", a.Sh(t, first, `echo $(id -un) $HOME $PWD $(cat made) $(stat -c %U:%h made uploaded) $(stat -c %a:%h /linked) $(ls /bin/vi 2>/dev/null)
		cut -c1-5 `+onHost+`; grep -c ' /data ext4' /proc/mounts; wget -qO- http://`+harness.Service+` 2>/dev/null || echo no egress`),
		"agent /home/agent /data/project hi $USER agent:2 agent:1 4750:2\n6.12.\n1\nno egress")

	update := func() (*api.Template, error) {
		must(a.Client.UpdateTemplate(ctx, template.ID, spec))(t)
		return a.Client.WaitTemplate(ctx, template.ID, nil)
	}
	spec.Name = "renamed-template"
	slices.Reverse(spec.EgressPolicies)
	equal(t, "the version after a rename and a reordering", must(update())(t).LatestBuild.Version, 1)

	spec.EgressPolicies = spec.EgressPolicies[1:]
	spec.Steps = []api.Step{{Run: "printf 'last \\033[31mwords\\n'; wget -q http://" + harness.Other + " || exit 42"}}
	failed, err := update()
	if err == nil || failed.State != api.BuildReady || failed.Version != 1 || len(failed.Steps) != 7 || strings.Contains(err.Error(), "\x1b") {
		t.Fatalf("a failed update gave %+v, %v", failed, err)
	}
	contains(t, "the failure", err.Error(), "steps[0]", "exit code 42", "words", "egress denied", "egress_policies", harness.Other)

	spec.Steps = nil
	equal(t, "the version", must(update())(t).Version, 3)
	second := a.Sandbox(t, api.SandboxSpec{Template: template.ID})
	equal(t, "a new sandbox", a.Sh(t, second.ID, "id -un; ls /fetched 2>/dev/null; true"), "root")
	equal(t, "the old sandbox's version", must(a.Client.GetSandbox(ctx, first))(t).TemplateVersion, 1)

	equal(t, "the old version's log", strings.Contains(buildLog(t, a, template.ID, 1), "building\n"), true)

	builds := func() int { return len(must(os.ReadDir(filepath.Join(a.DataDir, "templates", "builds")))(t)) }
	before := builds()
	check(t, a.Client.DeleteTemplate(ctx, template.ID))
	equal(t, "two versions and their logs removed", before-builds(), 4)
	must(a.Client.RestartSandbox(ctx, first))(t)
	equal(t, "the old sandbox with its template gone", a.Sh(t, first, "cat uploaded; stat -c %s /fetched"), "work7")
}

func TestABuiltinComesFromARegistryOnFirstUse(t *testing.T) {
	harness.Push(t, "mirror/library/buildpack-deps:bookworm-scm", harness.Image(t, v1.Config{Env: []string{"FROM=registry"}}))
	a := harness.Start(t, "--builtin-dir", "", "--builtin-registry", harness.RegistryHost()+"/mirror")
	equal(t, "before its first use", must(a.Client.GetTemplate(t.Context(), "base"))(t).State, api.BuildPending)

	sb := must(a.Client.CreateSandbox(t.Context(), api.SandboxSpec{}))(t)
	var progress []string
	must(a.Client.WaitSandbox(t.Context(), sb.ID, func(message string) { progress = append(progress, message) }))(t)
	contains(t, "progress", strings.Join(progress, "\n"), "building template base")
	equal(t, "the guest", a.Sh(t, sb.ID, "echo $FROM $PWD"), "registry /workspace")
}
