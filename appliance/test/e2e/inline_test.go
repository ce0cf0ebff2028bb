package e2e

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestWhatASandboxBringsGoesWithIt(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	const value, registryPassword = "inline-value-4711", "inline-password-4711"
	inline := api.InlineSecret{Hosts: []string{harness.Service}, Auth: &api.SecretAuth{Type: api.AuthBearer}, Value: value}
	spec := api.SandboxSpec{
		FromImage: harness.PrivateImage(t, registryPassword), RegistryAuth: &api.RegistryAuth{Username: "robot", Password: registryPassword}, Size: harness.TinySize,
		InlineSecrets: map[string]api.InlineSecret{"TOKEN": inline}, Egress: &api.EgressRules{Allow: []api.EgressRule{{Host: harness.Service}}},
	}
	kept := func() string {
		return fmt.Sprint(len(must(a.Client.ListSecrets(ctx))(t)), " secrets and ", len(must(a.Client.ListTemplates(ctx))(t)), " templates")
	}
	taken := a.Sandbox(t, api.SandboxSpec{})
	refused(t, errOf(a.Client.Exec(ctx, taken.ID, api.ExecRequest{Command: api.Command{Prompt: "hello"}})), api.CodeInvalid, "prompt")
	before := kept()

	for field, spoil := range map[string]func(*api.SandboxSpec){
		"from_image":                    func(s *api.SandboxSpec) { s.Template = "base" },
		"registry_auth":                 func(s *api.SandboxSpec) { s.FromImage = "" },
		`env["TOKEN"]`:                  func(s *api.SandboxSpec) { s.Env = map[string]string{"TOKEN": "x"} },
		`inline_secrets["A B"]`:         func(s *api.SandboxSpec) { s.InlineSecrets = map[string]api.InlineSecret{"A B": inline} },
		`inline_secrets["TOKEN"].value`: func(s *api.SandboxSpec) { s.InlineSecrets = map[string]api.InlineSecret{"TOKEN": {Preset: "github"}} },
	} {
		bad := spec
		spoil(&bad)
		refused(t, errOf(a.Client.CreateSandbox(ctx, bad)), api.CodeInvalid, field)
	}
	spec.Name = taken.Name
	refused(t, errOf(a.Client.CreateSandbox(ctx, spec)), api.CodeNameTaken, "name")
	equal(t, "after refused creates", kept(), before)

	spec.Name = ""
	sb := a.Sandbox(t, spec)
	equal(t, "what comes back", fmt.Sprint(sb.FromImage, sb.RegistryAuth, sb.InlineSecrets), spec.FromImage+"<nil> map[]")
	equal(t, "the secret's sandbox", must(a.Client.GetSecret(ctx, sb.Secrets["TOKEN"]))(t).SandboxID, sb.ID)
	equal(t, "an automatic template", must(a.Client.GetTemplate(ctx, sb.Template))(t).Automatic, true)
	// BusyBox has no TLS that the broker takes, so the broker's refusals show what it holds.
	const call = `(printf 'GET / HTTP/1.0\r\nHost: ` + harness.Service + `\r\nAuthorization: Bearer %s\r\n\r\n' $TOKEN) | nc ` + harness.Service + ` 80; env`
	if got := a.Sh(t, sb.ID, call); strings.Contains(got, value) || !strings.Contains(got, "stand-in over plain HTTP") {
		t.Errorf("the broker does not know the stand-in, or the guest has the value:\n%s", got)
	}

	fork := a.Sandbox(t, api.SandboxSpec{FromSandbox: sb.ID})
	check(t, a.Client.DeleteSandbox(ctx, sb.ID))
	equal(t, "after its delete", kept(), before)
	equal(t, "the fork's binding is revoked", must(a.Client.GetSandbox(ctx, fork.ID))(t).SecretBindings["TOKEN"].Revoked, true)
	contains(t, "the fork's call", a.Sh(t, fork.ID, call), "detached or deleted")
	if log := a.Log(); strings.Contains(log, value) || strings.Contains(log, registryPassword) {
		t.Error("the log has a credential")
	}
}

func TestSandboxesOfAnImageShareItsTemplate(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	spec := api.SandboxSpec{FromImage: harness.RegistryHost() + "/late:1", Size: harness.TinySize}
	early := must(a.Client.CreateSandbox(ctx, spec))(t)
	removeAtEnd(t, a.Client.DeleteTemplate, early.TemplateID)
	removeAtEnd(t, a.Client.DeleteSandbox, early.ID)
	contains(t, "an image that is missing", fmt.Sprint(errOf(a.Client.WaitSandbox(ctx, early.ID, nil))), "late:1")

	harness.Push(t, "late:1", harness.Image(t, v1.Config{}))
	first, second := a.Sandbox(t, spec), a.Sandbox(t, spec)
	equal(t, "the template", first.TemplateID+second.TemplateID, early.TemplateID+early.TemplateID)
	equal(t, "the version", second.TemplateVersion, first.TemplateVersion)
}
