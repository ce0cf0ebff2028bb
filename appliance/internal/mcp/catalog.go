package mcp

import (
	"context"
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
)

// catalogTools use the templates and secrets that people have declared.
func catalogTools() []tool {
	return []tool{
		define(tool{
			name: "list_templates", title: "List templates", effect: reads,
			description: "List the templates that create_sandbox can start from, by name.",
		}, listTemplates),
		define(tool{
			name: "list_secrets", title: "List secrets", effect: reads,
			description: "List the names of the team's stored secrets. No tool gives a secret's value.",
		}, listSecrets),
		define(tool{
			name: "attach_secret", title: "Attach a secret", effect: destroys, idempotent: true, openWorld: true, onSandbox: true,
			description: "Let the sandbox use a stored secret at that secret's hosts, which its egress rules must allow. " +
				"New commands find a stand-in for it in the variable. Replaces any secret that the variable had.",
		}, attachSecret),
		define(tool{
			name: "detach_secret", title: "Detach a secret", effect: destroys, idempotent: true, onSandbox: true,
			description: "Take the secret in a variable away from the sandbox. Its stand-in stops working at once.",
		}, detachSecret),
	}
}

type templateView struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	State       api.BuildState `json:"state" jsonschema:"A pending one is built at its first use"`
	AgentCmd    string         `json:"agent_cmd,omitempty" jsonschema:"Present if run_agent works in its sandboxes"`
}

func listTemplates(ctx context.Context, c *call, in paging) (page[templateView], error) {
	all, err := c.ListTemplates(ctx)
	if err != nil {
		return page[templateView]{}, err
	}
	return pageOf(all, in, func(t api.Template) string { return t.Name }, func(t api.Template) templateView {
		return templateView{Name: t.Name, Description: t.Description, State: t.State, AgentCmd: t.Defaults.AgentCmd}
	})
}

type secretView struct {
	Name string `json:"name"`
}

func listSecrets(ctx context.Context, c *call, in paging) (page[secretView], error) {
	all, err := c.ListSecrets(ctx)
	if err != nil {
		return page[secretView]{}, err
	}
	stored := slices.DeleteFunc(all, func(s api.Secret) bool { return s.SandboxID != "" })
	return pageOf(stored, in, func(s api.Secret) string { return s.Name }, func(s api.Secret) secretView { return secretView{s.Name} })
}

type variableInput struct {
	Variable string `json:"variable" jsonschema:"An environment variable, such as GITHUB_TOKEN"`
}

func (in variableInput) check() error {
	return api.CheckEnv("variable", map[string]string{in.Variable: ""})
}

type attachInput struct {
	variableInput
	Secret string `json:"secret" jsonschema:"A name from list_secrets, never a value"`
}

func attachSecret(ctx context.Context, c *call, in attachInput) (sandboxView, error) {
	if err := in.check(); err != nil {
		return sandboxView{}, err
	}
	return described(c.AttachSecret(ctx, c.sandbox, in.Variable, in.Secret))
}

func detachSecret(ctx context.Context, c *call, in variableInput) (sandboxView, error) {
	if err := in.check(); err != nil {
		return sandboxView{}, err
	}
	return described(c.DetachSecret(ctx, c.sandbox, in.Variable))
}
