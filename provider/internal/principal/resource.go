// Package principal is the ingle_principal resource, and the attributes by which
// other resources refer to one.
package principal

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

var _ resource.ResourceWithModifyPlan = (*principalResource)(nil)

type principalResource struct {
	lifecycle.Resource[model]
}

type model struct {
	lifecycle.Common
	lifecycle.InTeam
	Kind     types.String `tfsdk:"kind"`
	Disabled types.Bool   `tfsdk:"disabled"`
}

// New returns the resource.
func New() resource.Resource {
	return &principalResource{lifecycle.Resource[model]{Kind: kind(), Remote: remote{}}}
}

func kind() lifecycle.Kind {
	return lifecycle.Kind{
		Type:        "ingle_principal",
		Noun:        "principal",
		Precious:    true,
		Description: "A person or a service in a team. It holds keys, owns objects and is named in the audit trail.",
		Attributes: map[string]schema.Attribute{
			"name": schema.StringAttribute{
				Required: true,
				MarkdownDescription: fmt.Sprintf("The principal's name, unique in the team, which may be an e-mail address: at most %d letters, digits, "+
					"`.`, `_`, `-`, `+` and `@`, starting with a letter or digit. A change replaces the principal.", api.MaxPrincipalNameLength),
				Validators:    check.PrincipalName(),
				PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
			},
			"kind": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(api.KindPerson),
				MarkdownDescription: "`person`, the default, or `service`. It is a label, and grants nothing.",
				Validators:          []validator.String{stringvalidator.OneOf(api.KindPerson, api.KindService)},
			},
			"disabled": zero.Bool(schema.BoolAttribute{
				MarkdownDescription: "Ends its tokens and sessions, and has its keys and OIDC trusts refused until it is enabled again. Its sandboxes are kept.",
			}),
		},
	}
}

// ModifyPlan records a new principal's name, which the second half of a replacement is too.
func (r *principalResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var state, config model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	name := prefix(config.Team) + config.Name.ValueString()
	if req.State.Raw.IsNull() {
		if !config.Team.IsUnknown() {
			r.Connection.Principals.Give(name, "")
		}
		return
	}

	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() {
		return
	}
	r.Connection.Principals.Expect(state.ID.ValueString(), name)
	if r.PlanTeam(ctx, state, req, resp); len(resp.RequiresReplace) > 0 || !config.Name.Equal(state.Name) {
		resp.Diagnostics.AddWarning("A principal is replaced", fmt.Sprintf(
			"Replacing principal %s revokes its keys for good, and ends its trusts and grants, those made outside Terraform too. "+
				"Its successor gets none of its sandboxes, snapshots and secrets until their owner is set to the new id.", state.Name))
	}
}

type remote struct{}

func (remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	p, err := op.Client.CreatePrincipal(ctx, api.PrincipalSpec{Name: plan.Name.ValueString(), Kind: plan.Kind.ValueString(), Disabled: plan.Disabled.ValueBool()})
	if err == nil {
		plan.ID = types.StringValue(p.ID)
		plan.Join(op)
	}
	return err
}

func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	p, err := op.Client.GetPrincipal(ctx, state.ID.ValueString())
	if err != nil {
		return err
	}
	state.ID, state.Name = types.StringValue(p.ID), types.StringValue(p.Name)
	state.Kind, state.Disabled = types.StringValue(cmp.Or(p.Kind, api.KindPerson)), types.BoolValue(p.Disabled)
	return nil
}

func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) error {
	_, err := op.Client.UpdatePrincipal(ctx, state.ID.ValueString(), api.PrincipalUpdate{Kind: plan.Kind.ValueStringPointer(), Disabled: plan.Disabled.ValueBoolPointer()})
	return err
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeletePrincipal(ctx, id)
}
