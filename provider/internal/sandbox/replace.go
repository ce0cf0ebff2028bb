package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/connection"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

const (
	defaultTemplate = "base"
	losesDisk       = "A sandbox will lose its disk"
)

// impliedTemplate is the template of a sandbox whose configuration gives none.
// One that exists keeps what it has, so a fork stays a fork.
func impliedTemplate(state model, snapshot, sandbox types.String) types.String {
	switch {
	case !state.ID.IsNull():
		return state.Template
	case snapshot.IsUnknown(), sandbox.IsUnknown():
		return types.StringUnknown() // they may turn out to be null
	case !snapshot.IsNull(), !sandbox.IsNull():
		return types.StringNull()
	}
	return types.StringValue(defaultTemplate)
}

// planReplacement replaces a sandbox that has failed, or that the configuration
// now makes from something else.
func (r *sandboxResource) planReplacement(ctx context.Context, c *change, resp *resource.ModifyPlanResponse) {
	state := c.state
	template, snapshot, sandbox := c.text("template"), c.text("from_snapshot"), c.text("from_sandbox")
	forkOfSandbox := state.Template.IsNull() && state.SnapshotID.IsNull()
	templateGone := state.LatestTemplateVersion.IsNull() && state.TemplateVersion.ValueInt64() > 0
	switch {
	case state.is(api.SandboxFailed):
		c.planned["state"] = types.StringUnknown() // Terraform replaces only for an attribute that changes
		replace(state, "state", "It failed while it was being created, and can only be deleted.", resp)
	case snapshot.IsUnknown():
		planUnknownSource(state, "from_snapshot", "snapshot", &r.Connection.Snapshots, resp)
	case sandbox.IsUnknown() && !forkOfSandbox:
		planUnknownSource(state, "from_sandbox", "sandbox", &r.Connection.Sandboxes, resp)
	case !sandbox.IsNull() && !forkOfSandbox && !sandbox.Equal(state.FromSandbox):
		replace(state, "from_sandbox", "It was not forked from a sandbox.", resp)
	case template.IsUnknown() && templateGone && r.Connection.Templates.AnyNew():
		refuseForLostTemplate(state, "template", resp)
	case template.IsUnknown():
		planUnknownSource(state, "template", "template", &r.Connection.Templates, resp)
	case !snapshot.IsNull() && !snapshot.Equal(state.FromSnapshot) && r.isOtherSnapshot(ctx, state, snapshot.ValueString(), resp):
		replace(state, "from_snapshot", fmt.Sprintf("It was not forked from snapshot %s.", snapshot), resp)
	case !template.Equal(state.Template) && r.isOtherTemplate(ctx, state, template.ValueString(), resp):
		was := cmp.Or(state.Template.ValueString(), state.TemplateID.ValueString())
		replace(state, "template", fmt.Sprintf("It was made from template %q, and %s is a different one.", was, template), resp)
	case c.changes(ctx, "template_version") != never && (templateGone || r.templateIsReplaced(state)):
		refuseForLostTemplate(state, "template_version", resp)
	case !sandbox.IsNull() && !sandbox.Equal(state.FromSandbox):
		// The new value may be the old source under a new name, or its replacement.
		resp.Diagnostics.AddAttributeWarning(path.Root("from_sandbox"), "A fork is kept as it is", fmt.Sprintf(
			"Sandbox %s exists, so a new from_sandbox changes nothing in it. To discard its disk and fork again, apply with -replace.", state.Name))
	}
}

// planUnknownSource replaces a sandbox only if the run creates something that
// its source could be. Otherwise the value most likely comes from a data source
// whose read is put off, and is the same as before.
func planUnknownSource(state model, attribute, noun string, planned *connection.PlannedNames, resp *resource.ModifyPlanResponse) {
	if planned.AnyNew() {
		replace(state, attribute, fmt.Sprintf("Its %s is not known until apply, and this plan creates a new one. "+
			"If it will be the same as before, apply what it depends on first, with -target.", noun), resp)
		return
	}
	resp.Diagnostics.AddAttributeWarning(path.Root(attribute), "A sandbox's source is not known until apply", fmt.Sprintf(
		"Sandbox %s is kept, as its %s is taken to be the same. If it turns out to be another, the apply stops "+
			"with an inconsistent plan before it touches the sandbox, and the next plan shows the replacement.", state.Name, noun))
}

// templateIsReplaced reports whether the run gives the name of the sandbox's template to a new one.
func (r *sandboxResource) templateIsReplaced(state model) bool {
	id, given := r.Connection.Templates.ID(state.Template.ValueString())
	return given && id == ""
}

func refuseForLostTemplate(state model, attribute string, resp *resource.ModifyPlanResponse) {
	resp.Diagnostics.AddAttributeError(path.Root(attribute), "A sandbox's template is gone", fmt.Sprintf(
		"Sandbox %s still works, but its template is deleted or being replaced, and it cannot move to another and keep its disk. "+
			"To keep it as it is, set lifecycle { ignore_changes = [template, template_version] }. "+
			"To discard its disk and start again, run `terraform taint` on it.", state.Name))
}

func planDestroy(state model, resp *resource.ModifyPlanResponse) {
	if !refuseIfProtected(state, "This plan destroys it.", resp) && !state.is(api.SandboxFailed) {
		resp.Diagnostics.AddWarning(losesDisk, fmt.Sprintf("This plan destroys sandbox %s, which discards its disk and every file on it.", state.Name))
	}
}

// isOtherSnapshot is isOtherTemplate for from_snapshot.
func (r *sandboxResource) isOtherSnapshot(ctx context.Context, state model, ref string, resp *resource.ModifyPlanResponse) bool {
	bound := state.SnapshotID.ValueString()
	if strings.EqualFold(ref, bound) {
		return false
	}
	if id, ok := r.Connection.Snapshots.ID(ref); ok {
		return id == "" || id != bound
	}
	other := false
	r.Ask(ctx, state, resp, func(ctx context.Context, op *lifecycle.Operation) error {
		s, err := op.Client.GetSnapshot(ctx, ref)
		if api.HasCode(err, api.CodeNotFound) {
			return api.Invalid("from_snapshot", noSuchSource, "snapshot", ref)
		}
		other = err == nil && s.ID != bound
		return err
	})
	return other
}

const noSuchSource = "there is no %s %q, so the sandbox is left as it is; " +
	"if this configuration creates or renames it, refer to that resource's id or name attribute"

// isOtherTemplate reports whether ref will mean a template other than the
// sandbox's once this run is applied. When it cannot tell, it adds an error
// rather than guess: a mistyped name must not cost a disk.
func (r *sandboxResource) isOtherTemplate(ctx context.Context, state model, ref string, resp *resource.ModifyPlanResponse) bool {
	bound := state.TemplateID.ValueString()
	if strings.EqualFold(ref, bound) {
		return false
	}
	if id, ok := r.Connection.Templates.ID(ref); ok {
		return id != bound
	}
	other := false
	r.Ask(ctx, state, resp, func(ctx context.Context, op *lifecycle.Operation) error {
		t, err := op.Client.GetTemplate(ctx, ref)
		if api.HasCode(err, api.CodeNotFound) {
			return api.Invalid("template", noSuchSource, "template", ref)
		}
		other = err == nil && t.ID != bound
		return err
	})
	return other
}

func replace(state model, attribute, reason string, resp *resource.ModifyPlanResponse) {
	if refuseIfProtected(state, "This plan replaces it. "+reason, resp) {
		return
	}
	resp.RequiresReplace.Append(path.Root(attribute))
	resp.Diagnostics.AddAttributeWarning(path.Root(attribute), losesDisk,
		fmt.Sprintf("This plan replaces sandbox %s, which discards its disk and every file on it. %s", state.Name, reason))
}

// refuseIfProtected fails a plan whose delete the appliance would refuse, before
// the apply has destroyed whatever else it holds.
func refuseIfProtected(state model, what string, resp *resource.ModifyPlanResponse) bool {
	if !state.DeletionProtection.ValueBool() || state.is(api.SandboxFailed) {
		return false
	}
	resp.Diagnostics.AddError(fmt.Sprintf("Sandbox %s is protected from deletion", state.Name),
		what+" To allow that, first apply deletion_protection = false by itself.")
	return true
}
