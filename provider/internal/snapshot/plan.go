package snapshot

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// ModifyPlan replaces a snapshot only when the configuration turns from its
// sandbox, which still exists, to another that already does. Any other change
// may be that sandbox being replaced, which is when a snapshot is needed most.
func (r *snapshotResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	lifecycle.PlanName(ctx, &r.Connection.Snapshots, req, &resp.Diagnostics)
	at := path.Root("sandbox")
	var sandbox types.String
	if resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, at, &sandbox)...); resp.Diagnostics.HasError() {
		return
	}
	if req.State.Raw.IsNull() {
		if sandbox.IsNull() {
			resp.Diagnostics.AddAttributeError(at, "A new snapshot needs a sandbox",
				"Set sandbox. If this snapshot existed and has been deleted, remove it from the configuration.")
		}
		return
	}
	var state model
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() || sandbox.IsNull() || sandbox.Equal(state.Sandbox) {
		return
	}

	change := successor
	if !sandbox.IsUnknown() {
		r.Ask(ctx, state, resp, func(ctx context.Context, op *lifecycle.Operation) (err error) {
			change, err = r.compare(ctx, op, state, sandbox.ValueString())
			return err
		})
	}
	switch {
	case resp.Diagnostics.HasError():
	case change == other:
		resp.RequiresReplace.Append(at)
		resp.Diagnostics.AddAttributeWarning(at, fmt.Sprintf("Snapshot %s will be discarded", state.Name), fmt.Sprintf(
			"This plan deletes the snapshot, which is of sandbox %s, and takes one of %s in its place. "+
				"To keep it, remove its sandbox argument and declare a second snapshot.", state.SandboxID, sandbox))
	case change == successor:
		resp.Diagnostics.AddAttributeWarning(at, fmt.Sprintf("Snapshot %s is kept as it is", state.Name), fmt.Sprintf(
			"It is of sandbox %s, which is gone or is giving way to one that does not exist yet. "+
				"To discard it and snapshot the new sandbox, apply with -replace. If sandbox turns out to be another that exists already, "+
				"the apply stops with an inconsistent plan, and the next plan shows the replacement.", state.SandboxID))
	}
}

// relation is what a new value of sandbox is to a snapshot.
type relation int

const (
	same      relation = iota // the sandbox that it meant before
	successor                 // one that may be taking that sandbox's place
	other                     // one that exists beside it
)

// compare gives the same answer in a plan as in its apply, by when the run's
// new sandboxes exist.
func (r *snapshotResource) compare(ctx context.Context, op *lifecycle.Operation, state model, ref string) (relation, error) {
	source := state.SandboxID.ValueString()
	if strings.EqualFold(ref, source) {
		return same, nil
	}
	id, err := r.existingSandbox(ctx, op, ref)
	if err != nil || id == "" {
		return successor, err
	}
	if id == source {
		return same, nil
	}
	if !state.Sandbox.IsNull() {
		if before, err := r.existingSandbox(ctx, op, state.Sandbox.ValueString()); err != nil || before == id {
			return same, err
		}
	}
	if alive, err := r.existingSandbox(ctx, op, source); err != nil || alive == "" {
		return successor, err
	}
	return other, nil
}

// existingSandbox returns the ID of the sandbox that ref means in this run, or
// "" if there is none or the run creates it.
func (r *snapshotResource) existingSandbox(ctx context.Context, op *lifecycle.Operation, ref string) (string, error) {
	if id, ok := r.Connection.Sandboxes.ID(ref); ok {
		return id, nil
	}
	sb, err := op.Client.GetSandbox(ctx, ref)
	if api.HasCode(err, api.CodeNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	if id, ok := r.Connection.Sandboxes.ID(sb.Name); ok && id == "" {
		return "", nil
	}
	return sb.ID, nil
}
