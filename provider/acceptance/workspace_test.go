package acceptance_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// windowsText is a file as Notepad saves it.
const windowsText = "\ufeffone\r\ntwo\r\n"

func TestWorkspace(t *testing.T) {
	l := newLone(t, "workspace")
	upstream := harness.Serve(t, harness.Packages, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "cloned") })
	for _, checkout := range []string{"here", "there"} {
		l.w.ok(os.MkdirAll(filepath.Join(l.dir, checkout), 0o700))
		l.write(checkout+"/notes.txt", windowsText)
		l.write(checkout+"/debug.log", checkout)
	}
	setup := "\ufeff#!/bin/sh\r\nwget -qO- --header \"Authorization: Bearer $TOKEN\" http://broker.internal/TOKEN/repo >>/workspace/setups\r\n"
	l.write("setup.sh", setup)
	declare := func(checkout string, setupVersion int, served string) *project {
		return l.with(fmt.Sprintf(`
			egress  = { allow = [{ host = %[1]q }] }
			secrets = { TOKEN = ingle_secret.test.id }
			files = {
			  "/workspace/app"    = { source = %[2]q, exclude = ["*.log"] }
			  "/workspace/source" = { source = "%[2]s/notes.txt", mode = "0600", owner = "nobody" }
			  "/workspace/text"   = { content = file("%[2]s/notes.txt") }
			  "/workspace/bytes"  = { content_base64 = filebase64("%[2]s/notes.txt") }
			}
			setup_script  = file("setup.sh")
			setup_version = %[3]d
			start_cmd     = "echo %[4]s >/run/served\r\nexec sleep 3600\r\n"
			ready_cmd     = "grep -q %[4]s /run/served\r\n"
			desired_state = "paused"`, harness.Packages, checkout, setupVersion, served), fmt.Sprintf(`
			resource "ingle_secret" "test" {
			  name     = "workspace"
			  hosts    = [%q]
			  auth     = { type = "bearer" }
			  value_wo = "real-token"
			}`, harness.Packages))
	}

	declare("here", 1, "first").apply()
	l.settled()
	l.is(api.SandboxPaused)
	if got := upstream.Requests(); len(got) != 1 || got[0].Header.Get("Authorization") != "Bearer real-token" {
		t.Fatalf("the setup script made %d requests, or not with the secret", len(got))
	}
	l.shows(`cd /workspace; for f in app/* source text bytes; do base64 $f; done; stat -c '%a %U' source; cat setups /run/served; echo mine >source`,
		strings.Repeat(base64.StdEncoding.EncodeToString([]byte(windowsText))+"\n", 4)+"600 nobody\ncloned\nfirst")

	l.write("setup.sh", setup+"echo edited >>/workspace/setups\r\n")
	declare("there", 1, "first").apply().did(updatesIt).said("An edited setup script will not run.*change setup_version")
	l.shows("cat /workspace/source /workspace/setups", "mine\ncloned")

	l.w.ok(l.w.Client.PauseSandbox(t.Context(), l.name))
	l.write("there/notes.txt", "new")
	declare("there", 2, "second").apply().did(updatesIt).said("process will be ended").said("will be woken to place files and run setup_script")
	l.is(api.SandboxPaused)
	l.shows("cat /workspace/setups /run/served /workspace/source; echo; pidof sleep | wc -w", "cloned\ncloned\nedited\nsecond\nnew\n1")
	l.settled() // woken by use

	l.w.ok(l.w.Client.ResumeSandbox(t.Context(), l.name))
	l.apply().did(updatesIt)
	l.is(api.SandboxPaused)
	l.destroy().said("A sandbox will lose its disk")
}

func TestAForkIsCreatedAtAnotherSize(t *testing.T) {
	l := newLone(t, "larger-fork")
	source := l.w.Sandbox(t, api.SandboxSpec{}).ID
	l.w.Sh(t, source, "echo kept >/workspace/file")
	l.project.declare(`
		resource "ingle_sandbox" "fork" {
		  name         = %q
		  from_sandbox = %q
		  memory_mib   = 320
		  setup_script = "echo once >>/workspace/file"
		}`, l.name, source).apply()
	l.settled()
	l.shows("cat /workspace/file; awk '/MemTotal/ { print ($2 > 256 * 1024) }' /proc/meminfo", "kept\nonce\n1")
	l.destroy()
}

func TestWorkspaceSetupFailsAndIsRetriedInPlace(t *testing.T) {
	l := newLone(t, "workspace-retry")
	declare := func(version int) *project {
		return l.with(fmt.Sprintf(`
			setup_script  = "echo try >>/workspace/tries; echo cause-$((6*7)); test -e /workspace/mended-%d"
			setup_version = %[1]d`, version))
	}
	const failure = `setup_script: .*cause-42.*ingle command logs workspace-retry ingle-setup.*`

	declare(1).try("apply", unattended...).said(failure + "terraform untaint")
	if out, err := l.w.CLI(t, "command", "logs", l.name, api.CommandSetup).CombinedOutput(); !strings.Contains(string(out), "cause-42") {
		t.Errorf("the command that the error names printed %q (%v)", out, err)
	}
	l.run("untaint", sandboxAddress)
	l.shows("touch /workspace/mended-1", "")
	l.apply().did(updatesIt).said("A failed preparation will be retried")

	declare(2).try("apply", unattended...).did(updatesIt).said(failure + "carries on in place")
	l.shows("touch /workspace/mended-2", "")
	l.apply().did(updatesIt)
	l.shows("wc -l </workspace/tries", "4")
	l.settled()
	l.destroy()
}

// Both sandboxes refer to everything by name, which a rename changes. One
// follows the template's version, and the other stays where it is.
func TestDependenciesChangeAndAWorkspaceKeepsItsFile(t *testing.T) {
	l := newLone(t, "keeps")
	const stays = "ingle_sandbox.stays"
	declare := func(generation int, policy string) *project {
		policies := "[]"
		if policy != "" {
			policy, policies = fmt.Sprintf(`resource "ingle_egress_policy" "test" { name = %q }`, policy), "[ingle_egress_policy.test.name]"
		}
		return l.declare(`
			resource "ingle_template" "test" {
			  name          = "keeps"
			  from_template = %[1]q
			  steps         = [{ copy = { source = "release", destination = "/etc/release" } }]
			  start_cmd     = "cp /etc/release /run/release; exec sleep 3600"
			  ready_cmd     = "test -s /run/release"
			  agent_cmd     = "echo agent"
			  triggers      = { same = terraform_data.late.output }
			}
			resource "terraform_data" "late" {
			  input            = "same"
			  triggers_replace = %[2]d
			}
			resource "ingle_secret" "test" {
			  name             = "keeps"
			  preset           = "github"
			  value_wo         = "value-number-%[2]d"
			  value_wo_version = %[2]d
			}
			%[3]s
			resource "ingle_sandbox" "test" {
			  name             = "keeps"
			  template         = ingle_template.test.name
			  template_version = ingle_template.test.version
			  egress_policies  = %[4]s
			  secrets          = { TOKEN = ingle_secret.test.name }
			  files            = { "/etc/placed" = { content = "placed\n" } }
			}
			resource "ingle_sandbox" "stays" {
			  name            = "keeps-stays"
			  template        = ingle_template.test.name
			  egress_policies = %[4]s
			}
			resource "terraform_data" "dependent" {
			  input = [ingle_sandbox.stays.template_version, ingle_sandbox.stays.latest_template_version]
			}`, l.w.Tiny(t), generation, policy, policies)
	}
	const look = "cat /run/release /etc/placed /workspace/file; ls /etc/scratch 2>/dev/null || echo gone"

	l.write("release", "1\n")
	declare(1, "keeps").apply()
	l.shows("touch /etc/scratch; "+writeFile, "kept")
	boot := l.w.Sh(t, l.name, bootID)

	// The secret is rotated and the policy renamed. The version is unknown, and turns out the same.
	declare(2, "keeps-renamed").apply().said("A sandbox may restart and lose the files outside its persistent paths")
	l.shows(bootID+"; "+look, boot+"\n1\nplaced\nkept\n/etc/scratch")

	// The template is rebuilt, the policy removed, and both sandboxes updated, in one apply.
	l.write("release", "2\n")
	declare(2, "").apply().did(actions{templateAddress: "update", sandboxAddress: "update", stays: "update", policyAddress: "delete"})
	l.shows(look, "2\nplaced\nkept\ngone")
	if sb := l.w.sandbox("keeps-stays"); sb.TemplateVersion != 1 || sb.LatestTemplateVersion != 2 || sb.AgentCmd != "echo agent" {
		t.Errorf("the sandbox with no template_version is %+v", sb)
	}
	l.plan().did(actions{"terraform_data.dependent": "update"}) // the refresh finds the newer version

	l.run("destroy", "-no-color", "-auto-approve").said(`A sandbox will lose its disk.*and one more similar warning`)
}

func TestForkOfASandbox(t *testing.T) {
	l := newLone(t, "fork-source")
	fork := func(source string) string {
		return fmt.Sprintf("resource \"ingle_sandbox\" \"fork\" {\n  name = \"fork-of-sandbox\"\n  from_sandbox = %s\n}\n", source)
	}
	const setup = `setup_script = "echo kept >>/workspace/file"`
	l.with(setup, fork("ingle_sandbox.test.name")).apply()
	l.name = "fork-source-renamed"
	l.with(setup, fork("ingle_sandbox.test.name")).apply().did(actions{sandboxAddress: "update", forkAddress: "update"}).said("A fork is kept as it is")
	l.declare("%s", fork("null")).apply().did(actions{sandboxAddress: "delete", forkAddress: "update"})
	l.settled()
	l.name = "fork-of-sandbox"
	l.shows(readFile, "kept")
	l.destroy()
}
