package mcp

import (
	"context"
	"fmt"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
)

func sandboxTools() []tool {
	return []tool{
		define(tool{
			name: "create_sandbox", title: "Create a sandbox", effect: adds, openWorld: true,
			description: "Create a sandbox from one of template, from_image and from_snapshot, or else from the template \"base\". " +
				"Waits up to 50 seconds for it to run. It lasts until it is deleted. " +
				"For credentials use secrets, which names stored ones. A value in inline_secrets or registry_auth never enters the sandbox, " +
				"but it does pass through this conversation and its logs: give one only if the user has supplied it for that purpose.",
		}, createSandbox),
		define(tool{
			name: "get_sandbox", title: "Describe a sandbox", effect: reads, onSandbox: true, tokens: true,
			description: "Give the sandbox's state, size, secrets, egress rules and previews, without waking it.",
		}, getSandbox),
		define(tool{
			name: "list_sandboxes", title: "List sandboxes", effect: reads,
			description: "List the team's sandboxes that match every filter, by name.",
		}, listSandboxes),
		define(tool{
			name: "delete_sandbox", title: "Delete a sandbox", effect: destroys, idempotent: true, onSandbox: true,
			description: "Delete the sandbox with its files, processes, previews and inline secrets. This cannot be undone. Its snapshots stay.",
		}, func(ctx context.Context, c *call, _ none) (none, error) {
			return none{}, c.DeleteSandbox(ctx, c.sandbox)
		}),
		define(tool{
			name: "pause_sandbox", title: "Pause a sandbox", effect: adds, idempotent: true, onSandbox: true, tokens: true,
			description: "Save the sandbox's memory and stop it using CPU. Its processes continue when it wakes; its network connections are reset.",
		}, func(ctx context.Context, c *call, _ none) (sandboxView, error) {
			return described(c.PauseSandbox(ctx, c.sandbox))
		}),
		define(tool{
			name: "resume_sandbox", title: "Resume a sandbox", effect: adds, idempotent: true, onSandbox: true, tokens: true,
			description: "Continue the sandbox if it is paused, or boot it if it is stopped. Command and file tools do this by themselves.",
		}, func(ctx context.Context, c *call, _ none) (sandboxView, error) {
			return described(c.ResumeSandbox(ctx, c.sandbox))
		}),
	}
}

// sandboxSummary is a sandbox in a list.
type sandboxSummary struct {
	ID            string            `json:"id"`
	Name          string            `json:"name"`
	State         api.SandboxState  `json:"state"`
	StatusMessage string            `json:"status_message,omitempty"`
	Template      string            `json:"template,omitempty"`
	FromImage     string            `json:"from_image,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
	CreatedAt     time.Time         `json:"created_at"`
}

func summarise(sb api.Sandbox) sandboxSummary {
	return sandboxSummary{
		ID: sb.ID, Name: sb.Name, State: sb.State, StatusMessage: sb.StatusMessage,
		Template: sb.Template, FromImage: sb.FromImage, Metadata: sb.Metadata, CreatedAt: sb.CreatedAt,
	}
}

// sandboxView is one sandbox. It has no env, where people put what a model need not see.
type sandboxView struct {
	sandboxSummary
	api.Size
	AgentCmd       string            `json:"agent_cmd,omitempty" jsonschema:"Present if run_agent works here"`
	Secrets        map[string]string `json:"secrets,omitempty" jsonschema:"Secrets by environment variable"`
	EgressPolicies []string          `json:"egress_policies,omitempty"`
	Egress         *api.EgressRules  `json:"egress,omitempty"`
	Preparation    *api.Preparation  `json:"preparation,omitempty"`
	Note           string            `json:"note,omitempty"`
}

// described turns the API's answer into a tool's.
func described(sb *api.Sandbox, err error) (sandboxView, error) {
	if err != nil {
		return sandboxView{}, err
	}
	view := sandboxView{
		sandboxSummary: summarise(*sb), Size: sb.Size, AgentCmd: sb.AgentCmd, Secrets: sb.Secrets,
		EgressPolicies: sb.EgressPolicies, Egress: sb.Egress, Preparation: sb.Preparation,
	}
	if shrink(&view, budget/2) {
		view.Note = "Long values and lists were shortened. "
	}
	if sb.State == api.SandboxCreating || sb.Preparing() {
		view.Note += "It is not ready yet; call get_sandbox with wait."
	}
	return view, nil
}

type createInput struct {
	Name           string                      `json:"name,omitempty" jsonschema:"Unique in the team; made up if absent"`
	Template       string                      `json:"template,omitempty" jsonschema:"One from list_templates"`
	FromImage      string                      `json:"from_image,omitempty" jsonschema:"An OCI image, such as python:3.13"`
	RegistryAuth   *api.RegistryAuth           `json:"registry_auth,omitempty" jsonschema:"A login to from_image's registry"`
	FromSnapshot   string                      `json:"from_snapshot,omitempty" jsonschema:"A snapshot whose files and processes it continues"`
	Env            map[string]string           `json:"env,omitempty" jsonschema:"Environment variables. Not for credentials"`
	Secrets        map[string]string           `json:"secrets,omitempty" jsonschema:"Names from list_secrets, by environment variable. The variable holds a stand-in, which becomes the real value on the way to the secret's hosts"`
	InlineSecrets  map[string]api.InlineSecret `json:"inline_secrets,omitempty" jsonschema:"Secrets that go when the sandbox does, by environment variable. Each has a value, and a preset (such as github, anthropic or openai) or else hosts and auth (such as {\"type\":\"bearer\"})"`
	Egress         *api.EgressRules            `json:"egress,omitempty" jsonschema:"What it may reach, such as {\"allow\":[{\"host\":\"pypi.org\"}]}. A secret's hosts need a rule too. With no rule that allows and no policy, it gets the team's default"`
	EgressPolicies []string                    `json:"egress_policies,omitempty" jsonschema:"Names of the team's egress policies"`
	Metadata       map[string]string           `json:"metadata,omitempty" jsonschema:"Labels to find it by"`
	api.Size
	PauseWhenIdleSeconds     int `json:"pause_when_idle_seconds,omitempty" jsonschema:"Pause it after this long with nothing to do"`
	DeleteAfterPausedSeconds int `json:"delete_after_paused_seconds,omitempty" jsonschema:"Delete it once it has been paused this long"`
}

func createSandbox(ctx context.Context, c *call, in createInput) (sandboxView, error) {
	return c.create(ctx, api.SandboxSpec{
		Name: in.Name, Template: in.Template, FromImage: in.FromImage, RegistryAuth: in.RegistryAuth, FromSnapshot: in.FromSnapshot,
		Env: in.Env, Secrets: in.Secrets, InlineSecrets: in.InlineSecrets, Egress: in.Egress, EgressPolicies: in.EgressPolicies,
		Metadata: in.Metadata, Size: in.Size,
		Controls: api.Controls{PauseWhenIdleSeconds: in.PauseWhenIdleSeconds, DeleteAfterPausedSeconds: in.DeleteAfterPausedSeconds},
	})
}

// create makes a sandbox. Once that exists, any answer names it, so that a model makes no second one.
func (c *call) create(ctx context.Context, spec api.SandboxSpec) (sandboxView, error) {
	made, err := c.CreateSandbox(ctx, spec)
	if err != nil {
		return sandboxView{}, err
	}
	sb, err := c.await(ctx, made.ID, briefSeconds)
	switch {
	case err != nil:
		return sandboxView{}, fmt.Errorf("sandbox %s was created, but its state is not known: %w", made.Name, err)
	case sb.State == api.SandboxFailed:
		return sandboxView{}, fmt.Errorf("sandbox %s failed, and remains until delete_sandbox removes it: %s", sb.Name, sb.StatusMessage)
	}
	return described(sb, nil)
}

// await returns a sandbox once it has settled, well or badly, or the time is up.
func (c *call) await(ctx context.Context, ref string, seconds int) (*api.Sandbox, error) {
	if seconds > 0 {
		waiting, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
		defer cancel()
		sb, err := c.WaitSandbox(waiting, ref, func(message string) { c.progress.set(untrusted.Head(message, 200)) })
		switch {
		case sb != nil:
			return sb, nil
		case waiting.Err() == nil:
			return nil, err
		}
	}
	return c.GetSandbox(ctx, ref)
}

type getInput struct {
	Wait int `json:"wait,omitempty" jsonschema:"Seconds to wait for it to be ready, up to 60"`
}

type getOutput struct {
	sandboxView
	Previews []previewView `json:"previews,omitempty"`
}

func getSandbox(ctx context.Context, c *call, in getInput) (out getOutput, err error) {
	wait, err := within("wait", in.Wait, 0, api.MaxWaitSeconds)
	if err != nil {
		return out, err
	}
	if out.sandboxView, err = described(c.await(ctx, c.sandbox, wait)); err != nil {
		return out, err
	}
	previews, err := c.ListPreviews(ctx, out.ID)
	for _, preview := range previews {
		out.Previews = append(out.Previews, describePreview(preview))
	}
	return out, err
}

type listSandboxesInput struct {
	State      api.SandboxState  `json:"state,omitempty" jsonschema:"Such as running, paused, stopped or failed"`
	Template   string            `json:"template,omitempty"`
	NamePrefix string            `json:"name_prefix,omitempty"`
	Metadata   map[string]string `json:"metadata,omitempty" jsonschema:"Labels that it must have"`
	paging
}

func listSandboxes(ctx context.Context, c *call, in listSandboxesInput) (page[sandboxSummary], error) {
	all, err := c.ListSandboxes(ctx, api.SandboxFilter{State: in.State, Template: in.Template, NamePrefix: in.NamePrefix, Metadata: in.Metadata})
	if err != nil {
		return page[sandboxSummary]{}, err
	}
	return pageOf(all, in.paging, func(sb api.Sandbox) string { return sb.Name }, summarise)
}
