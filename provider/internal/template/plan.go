package template

import (
	"context"
	"errors"
	"io/fs"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/client"
)

// ModifyPlan hashes the archive and works out whether there will be a new
// version. It does not ask the appliance.
func (r *templateResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var state model
	if !req.State.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	}
	var name, archive types.String
	resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("name"), &name)...)
	resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("from_archive"), &archive)...)
	if !name.IsUnknown() && !name.Equal(state.Name) {
		r.Connection.Templates.Give(name.ValueString(), state.ID.ValueString())
	}

	sum, err := hashArchive(archive)
	if err != nil {
		resp.Diagnostics.AddAttributeError(path.Root("from_archive"), "Cannot read the archive", err.Error())
		return
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("archive_sha256"), sum)...)

	// A template that has never been built is built even if nothing changed.
	version := types.Int64Unknown()
	if state.Version.ValueInt64() > 0 && req.Config.Raw.IsFullyKnown() && !sum.IsUnknown() {
		var plan model
		resp.Diagnostics.Append(resp.Plan.Get(ctx, &plan)...)
		if sameBuild(state.toAPI(), plan.toAPI()) {
			version = state.Version
		}
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("version"), version)...)
}

// hashArchive returns unknown for a file that does not exist, as the same
// apply may yet write it.
func hashArchive(file types.String) (types.String, error) {
	if file.IsNull() || file.IsUnknown() {
		return file, nil
	}
	sum, err := client.HashArchive(file.ValueString())
	if errors.Is(err, fs.ErrNotExist) {
		return types.StringUnknown(), nil
	}
	return types.StringValue(sum), err
}
