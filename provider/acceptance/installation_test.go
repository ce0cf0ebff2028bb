package acceptance_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestFirstApplyWaitsForTheHost(t *testing.T) {
	t.Parallel()
	a := harness.Start(t, "--listen", "0.0.0.0:17443", "--tls-name", "localhost")
	ca, err := os.ReadFile(filepath.Join(a.DataDir, "ca.pem"))
	if err != nil {
		t.Fatal(err)
	}
	a.Stop(t, syscall.SIGTERM)
	p := newProject(t, a).declare(`
		resource "terraform_data" "host" { input = %q }
		provider "ingle" {
		  ca_cert             = terraform_data.host.output
		  reads_wait_for_boot = terraform.applying
		}
		data "ingle_template" "base" {
		  name       = "base"
		  depends_on = [terraform_data.host]
		}
		resource "ingle_egress_policy" "test" { name = "first" }`, ca)
	p.env = append(p.env, "TF_LOG_PROVIDER=info", "TF_LOG_PATH=log", "INGLE_CA_FILE=/ca_cert-wins")
	p.write("log", "")

	_, wait := p.start("apply", unattended...)
	harness.Eventually(t, "the resource and the data source wait", func() bool {
		log := p.contents("log")
		return says(`waiting for the host to boot[^\n]*ApplyResourceChange`).MatchString(log) && says(`waiting for the host to boot[^\n]*ReadDataSource`).MatchString(log)
	})
	a.Launch(t)
	if o := wait(); o.err != nil {
		t.Fatalf("%v\n%s", o.err, o.text)
	}

	a.Stop(t, syscall.SIGTERM)
	p.write("log", "")
	p.refused("plan", "-json").said("connection refused")
	if strings.Contains(p.contents("log"), "waiting for the host") {
		t.Error("a plan waited for the host")
	}
	a.Launch(t)
}

// dropRecords removes from each resource in the state what says where it lives.
func (p *project) dropRecords() {
	var state map[string]any
	if err := json.Unmarshal([]byte(p.contents("terraform.tfstate")), &state); err != nil {
		p.t.Fatal(err)
	}
	for _, r := range state["resources"].([]any) {
		for _, instance := range r.(map[string]any)["instances"].([]any) {
			delete(instance.(map[string]any), "private")
			delete(instance.(map[string]any), "identity")
		}
	}
	raw, err := json.Marshal(state)
	if err != nil {
		p.t.Fatal(err)
	}
	p.write("terraform.tfstate", string(raw))
}

func TestInstallationOutlastsStateSurgery(t *testing.T) {
	w := newWorkspace(t)
	other := harness.Start(t)
	policy := func(label string) string {
		return fmt.Sprintf("resource \"ingle_egress_policy\" %q { name = \"surgery\" }\n", label)
	}
	p := newProject(t, w.Appliance)
	elsewhere := func() outcome {
		t.Helper()
		stranger := *p
		stranger.env = append(append([]string{}, p.env...), other.Env()...)
		return stranger.refused("plan", "-json")
	}
	const different = "A different Ingle installation answered"

	p.declare("%s", policy("a")).apply()
	p.run("state", "rm", "ingle_egress_policy.a")
	p.declare("%s", policy("a")+importBlock("ingle_egress_policy.a", "surgery")).apply()
	p.declare("%s", policy("b")+"moved {\n  from = ingle_egress_policy.a\n  to = ingle_egress_policy.b\n}").apply()
	p.declare("%s", policy("c")).run("state", "mv", "ingle_egress_policy.b", "ingle_egress_policy.c")
	elsewhere().said(different)

	p.dropRecords()
	elsewhere().said("The state does not say which Ingle installation")
	p.apply().did(actions{})
	elsewhere().said(different)

	w.ok(w.Client.DeleteEgressPolicy(t.Context(), "surgery"))
	p.plan().did(actions{"ingle_egress_policy.c": "create"})
}
