package acceptance_test

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// guardedImage returns the reference of an image that only user bot can pull.
func guardedImage(t *testing.T, password string) string {
	registry := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: harness.RegistryHost()})
	guard := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "bot" || given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "wrong password "+given, http.StatusUnauthorized)
			return
		}
		registry.ServeHTTP(w, r)
	}))
	t.Cleanup(guard.Close)
	return strings.Replace(harness.Registry(t), harness.RegistryHost(), guard.Listener.Addr().String(), 1)
}

func TestPrivateImageLeavesItsPasswordNowhere(t *testing.T) {
	w := newWorkspace(t)
	p, password := newProject(t, w.Appliance), rand.Text()
	image := guardedImage(t, password)
	p.env = append(p.env, "TF_LOG=trace", "TF_LOG_PATH=trace.log")
	declare := func(passwordVersion int) *project {
		return p.declare(`
			variable "password" {
			  type      = string
			  ephemeral = true
			}
			resource "ingle_template" "test" {
			  name          = "private-image"
			  from_image    = %q
			  registry_auth = { username = "bot", password_wo = var.password, password_wo_version = %d }
			  steps         = [{ run = "echo streamed-$((6*7))" }]
			  memory_mib    = 256
			  disk_mib      = 512
			}
			resource "terraform_data" "dependent" { input = ingle_template.test.version }`, image, passwordVersion)
	}
	stored := func() *api.Template { return must(w.Client.GetTemplate(t.Context(), "private-image"))(t) }

	p.set("password", password+"-mistyped")
	printed := declare(1).try("apply", unattended...).said("the build of template private-image failed").text
	if strings.Contains(p.run("state", "list").text, "dependent") {
		t.Error("a failed build let its dependent be made")
	}
	p.set("password", password)
	printed += p.plan("-out=saved").text + p.run("apply", "-json", "saved").text

	edited := stored().TemplateSpec
	edited.RegistryAuth.Password = "someone else's"
	w.ok(w.Client.UpdateTemplate(t.Context(), edited.Name, edited))
	printed += p.apply().did(actions{templateAddress: "update"}).said("Registry password changed outside Terraform").text
	printed += declare(2).apply().did(actions{templateAddress: "update"}).text
	if got := stored(); got.Version != 1 || got.RegistryAuthRevision != 3 {
		t.Errorf("the template is at version %d and revision %d, want 1 and 3", got.Version, got.RegistryAuthRevision)
	}

	kept := map[string][]byte{"output": []byte(printed)}
	for _, name := range []string{"terraform.tfstate", "terraform.tfstate.backup", "trace.log"} {
		kept[name] = must(os.ReadFile(filepath.Join(p.dir, name)))(t)
	}
	plan := must(zip.OpenReader(filepath.Join(p.dir, "saved")))(t)
	defer plan.Close()
	for _, member := range plan.File {
		kept["plan"] = append(kept["plan"], must(io.ReadAll(must(member.Open())(t)))(t)...)
	}
	basic := base64.StdEncoding.EncodeToString([]byte("bot:" + password))
	for place, content := range kept {
		if !bytes.Contains(content, []byte("private-image")) || bytes.Contains(content, []byte(password)) || bytes.Contains(content, []byte(basic)) {
			t.Errorf("the %s has the password, or nothing of the template at all", place)
		}
	}
	if !bytes.Contains(kept["trace.log"], []byte("build: streamed-42")) {
		t.Error("the build's output is not in Terraform's log")
	}
	p.destroy()
}

func TestInterruptedBuildIsCancelled(t *testing.T) {
	w := newWorkspace(t)
	p := newProject(t, w.Appliance)
	declare := func(steps string) *project {
		return p.declare("resource \"ingle_template\" \"test\" {\n  name = \"interrupted-build\"\n  from_template = %q\n  steps = %s\n}\n", w.Tiny(t), steps)
	}
	stored := func() *api.Template { return must(w.Client.GetTemplate(t.Context(), "interrupted-build"))(t) }
	declare("null").apply()

	p.env = append(p.env, "TF_LOG_PROVIDER=info", "TF_LOG_PATH=provider.log")
	group, wait := declare(`[{ run = "echo under-$((6*7)); sleep 3600" }]`).start("apply", unattended...)
	harness.Eventually(t, "Terraform has logged the running step's output", func() bool {
		log, _ := os.ReadFile(filepath.Join(p.dir, "provider.log")) // it may not exist yet
		return bytes.Contains(log, []byte("build: under-42"))
	})
	w.ok(syscall.Kill(group, syscall.SIGINT))
	wait().said("the apply was interrupted, so build 2 was cancelled. Version 1 stays in force")
	if got := stored(); got.Version != 1 || got.LatestBuild.State != api.BuildCancelled {
		t.Errorf("the template is at version %d, and its latest build is %s", got.Version, got.LatestBuild.State)
	}
	p.plan().did(actions{templateAddress: "update"})
	declare("null").settled()
	p.destroy()
}
