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
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

const (
	defaultTemplate = "base"
	losesDisk       = "A sandbox will lose its disk"
)

// impliedTemplate is the template of a sandbox whose configuration gives none.
// A fork stays a fork when its source is removed from the configuration.
func impliedTemplate(state model, snapshot, sandbox types.String) types.String {
	switch {
	case !state.ID.IsNull() && state.Template.IsNull():
		return state.Template
	case snapshot.IsUnknown(), sandbox.IsUnknown():
		return types.StringUnknown() // they may turn out to be null
	case !snapshot.IsNull(), !sandbox.IsNull():
		return state.Template
	}
	return types.StringValue(defaultTemplate)
}

// planReplacement replaces a sandbox that has failed, or that the configuration
// now makes from something else.
func (r *sandboxResource) planReplacement(ctx context.Context, c *change, resp *resource.ModifyPlanResponse) {
	const notKnown = "Its %s is not known until apply, so it counts as a different one. If it will be the same, apply what it depends on first, with -target."
	state := c.state
	template, snapshot, sandbox := c.text("template"), c.text("from_snapshot"), c.text("from_sandbox")
	forkOfSandbox := state.Template.IsNull() && state.SnapshotID.IsNull()
	switch {
	case state.is(api.SandboxFailed):
		c.planned["state"] = types.StringUnknown() // Terraform replaces only for an attribute that changes
		replace(state, "state", "It failed while it was being created, and can only be deleted.", resp)
	case snapshot.IsUnknown():
		replace(state, "from_snapshot", fmt.Sprintf(notKnown, "snapshot"), resp)
	case !sandbox.IsNull() && !forkOfSandbox && !sandbox.Equal(state.FromSandbox):
		replace(state, "from_sandbox", "It was not forked from a sandbox.", resp)
	case template.IsUnknown():
		replace(state, "template", fmt.Sprintf(notKnown, "template"), resp)
	case !snapshot.IsNull() && !snapshot.Equal(state.FromSnapshot) && r.isOtherSnapshot(ctx, state, snapshot.ValueString(), resp):
		replace(state, "from_snapshot", fmt.Sprintf("It was not forked from snapshot %s.", snapshot), resp)
	case !template.Equal(state.Template) && r.isOtherTemplate(ctx, state, template.ValueString(), resp):
		was := cmp.Or(state.Template.ValueString(), state.TemplateID.ValueString())
		replace(state, "template", fmt.Sprintf("It was made from template %q, and %s is a different one.", was, template), resp)
	case !sandbox.IsNull() && !sandbox.Equal(state.FromSandbox):
		// The new value may be the old source under a new name, or its replacement.
		resp.Diagnostics.AddAttributeWarning(path.Root("from_sandbox"), "A fork is kept as it is", fmt.Sprintf(
			"Sandbox %s exists, so a new from_sandbox changes nothing in it. To discard its disk and fork again, apply with -replace.", state.Name))
	}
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
