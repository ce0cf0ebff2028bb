package lifecycle

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/ingle-sh/ingle/provider/internal/connection"
)

// salvageTimeout bounds the read after a failed update, which also runs when
// the user has interrupted Terraform and is waiting for it to stop.
const salvageTimeout = 10 * time.Second

var (
	_ resource.ResourceWithConfigure   = (*Resource[Common])(nil)
	_ resource.ResourceWithIdentity    = (*Resource[Common])(nil)
	_ resource.ResourceWithImportState = (*Resource[Common])(nil)
)

// Resource is a Terraform resource. Embed it to add validation or planning.
type Resource[M Model] struct {
	Kind   Kind
	Remote Remote[M]
	// Connection is nil until the provider is configured, as in validation.
	Connection *connection.Connection
}

// Metadata implements resource.Resource.
func (r *Resource[M]) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = r.Kind.Type
}

// Schema implements resource.Resource.
func (r *Resource[M]) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = r.schema(ctx)
}

func (r *Resource[M]) schema(ctx context.Context) schema.Schema {
	s := r.Kind.schema(ctx)
	if _, ok := teamOf(*new(M)); ok {
		maps.Copy(s.Attributes, r.Kind.teamAttributes())
	}
	return s
}

// Configure implements resource.ResourceWithConfigure.
func (r *Resource[M]) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.Connection, _ = req.ProviderData.(*connection.Connection)
}

// Create records the resource whenever the object came to exist.
func (r *Resource[M]) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var plan M
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	op := r.operation(creating, plan, resp.Private, &resp.Diagnostics)
	op.Config, op.identity = req.Config, resp.Identity
	err := op.run(ctx, func(ctx context.Context) error { return r.Remote.Create(ctx, op, &plan) })
	if id := plan.common().ID; !id.IsUnknown() {
		op.identify(ctx, id)
		resp.Diagnostics.Append(resp.State.Set(ctx, &plan)...)
	}
	op.report(ctx, err)
}

// Read drops the resource only if its own installation says that it is gone, to
// a caller who would see it.
func (r *Resource[M]) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var state M
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() {
		return
	}
	op := r.operation(reading, state, resp.Private, &resp.Diagnostics)
	op.identity = resp.Identity
	err := op.run(ctx, func(ctx context.Context) error { return r.Remote.Read(ctx, op, &state) })
	op.identify(ctx, state.common().ID)
	switch {
	case err == nil:
		resp.Diagnostics.Append(resp.State.Set(ctx, &state)...)
	case op.gone(err):
		resp.State.RemoveResource(ctx)
	case errors.Is(err, connection.ErrUnknown):
		resp.Diagnostics.AddWarning("Not refreshed",
			"The provider's configuration is not known until apply, so this plan relies on the last recorded state.")
	default:
		op.report(ctx, err)
	}
}

// Update records what the appliance has, even when the update fails midway.
func (r *Resource[M]) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var state, plan M
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	op := r.operation(updating, plan, resp.Private, &resp.Diagnostics)
	op.Config, op.identity = req.Config, resp.Identity
	err := op.run(ctx, func(ctx context.Context) error { return r.Remote.Update(ctx, op, &state, &plan) })
	op.identify(ctx, state.common().ID)
	if err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, &plan)...)
		return
	}
	op.report(ctx, err)
	if op.Client != nil {
		r.salvage(ctx, op, &state, &resp.State)
	}
}

// salvage records what a failed update left. If the appliance cannot say, the
// prior state stands until the next refresh.
func (r *Resource[M]) salvage(ctx context.Context, op *Operation, state *M, into *tfsdk.State) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), salvageTimeout)
	defer cancel()
	if err := r.Remote.Read(ctx, op, state); err != nil {
		tflog.Warn(ctx, "read after a failed update", map[string]any{"error": err.Error()})
		return
	}
	op.Diagnostics.Append(into.Set(ctx, state)...)
}

// Delete succeeds if the object is already gone.
func (r *Resource[M]) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var state M
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() {
		return
	}
	op := r.operation(deleting, state, resp.Private, &resp.Diagnostics)
	op.identity = req.Identity
	err := op.run(ctx, func(ctx context.Context) error { return r.Remote.Delete(ctx, op, state.common().ID.ValueString()) })
	if !op.gone(err) {
		op.report(ctx, err)
	}
}

// Ask lets a plan put a question to the installation that holds an existing
// resource, within its read timeout. An error becomes a diagnostic.
func (r *Resource[M]) Ask(ctx context.Context, state M, resp *resource.ModifyPlanResponse, question func(context.Context, *Operation) error) {
	op := r.operation(planning, state, resp.Private, &resp.Diagnostics)
	op.identity = resp.Identity
	op.report(ctx, op.run(ctx, func(ctx context.Context) error { return question(ctx, op) }))
}

// PlanName records the name that a plan gives to a new or renamed object.
func PlanName(ctx context.Context, names *connection.PlannedNames, req resource.ModifyPlanRequest, diags *diag.Diagnostics) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var id, was, name types.String
	diags.Append(req.Plan.GetAttribute(ctx, path.Root("name"), &name)...)
	if !req.State.Raw.IsNull() {
		diags.Append(req.State.GetAttribute(ctx, path.Root("id"), &id)...)
		diags.Append(req.State.GetAttribute(ctx, path.Root("name"), &was)...)
		names.Expect(id.ValueString(), name.ValueString())
	}
	if !name.IsUnknown() && !name.Equal(was) {
		names.Give(name.ValueString(), id.ValueString())
	}
}

func (r *Resource[M]) operation(v verb, object Model, private Private, diags *diag.Diagnostics) *Operation {
	op := &Operation{Private: private, Diagnostics: diags, kind: r.Kind, schema: r.schema, verb: v, object: outline(object), connection: r.Connection}
	if member, ok := teamOf(object); ok {
		op.member = &member
	}
	return op
}
