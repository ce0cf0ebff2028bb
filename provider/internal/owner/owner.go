// Package owner is the attributes that say whose a sandbox, snapshot or secret is.
package owner

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/convert"
)

// Owned is embedded by a model.
type Owned struct {
	Owner   types.String `tfsdk:"owner"`
	OwnerID types.String `tfsdk:"owner_id"`
}

// With returns a resource's attributes and those of Owned.
func With(attributes map[string]schema.Attribute) map[string]schema.Attribute {
	all := map[string]schema.Attribute{
		"owner": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: "The name or ID of the principal that owns it, at first the provider's own. Only an admin can name another. " +
				"Changes in place. While it is unset, whoever has the object keeps it.",
			Validators: check.NotEmpty(),
		},
		"owner_id": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The ID of the principal that owns it.",
			PlanModifiers:       []planmodifier.String{untilHandedOn{"stays until owner names another principal"}},
		},
	}
	maps.Copy(all, attributes)
	return all
}

// Refreshed returns o as the appliance has it. An owner that is unset stays so,
// except in an import.
func (o Owned) Refreshed(declared string, now api.Ownership, name types.String) Owned {
	if importing := name.IsNull(); importing || !o.Owner.IsNull() {
		o.Owner = convert.String(declared)
	}
	o.OwnerID = types.StringValue(now.OwnerID)
	return o
}

// HandOver returns the owner for an update, which is nil if that is as in state.
func (o Owned) HandOver(state Owned) *string {
	if o.Owner.Equal(state.Owner) {
		return nil
	}
	return new(o.Owner.ValueString())
}

// FillOwner completes a plan from the appliance's answer.
func (o *Owned) FillOwner(now api.Ownership) {
	convert.Fill(&o.OwnerID, types.StringValue(now.OwnerID))
}

type untilHandedOn struct{ check.Must }

func (untilHandedOn) PlanModifyString(ctx context.Context, req planmodifier.StringRequest, resp *planmodifier.StringResponse) {
	if req.State.Raw.IsNull() {
		return
	}
	var was, now types.String
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("owner"), &was)...)
	if resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("owner"), &now)...); now.IsNull() || now.Equal(was) {
		resp.PlanValue = req.StateValue
	}
}
