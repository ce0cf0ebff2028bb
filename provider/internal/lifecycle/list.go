package lifecycle

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Listable is a Resource of any model.
type Listable interface {
	resource.ResourceWithConfigure
	Describe(ctx context.Context, req list.ListRequest, found Found) (result list.ListResult, exists bool)
}

// Found is an object that a list has turned up.
type Found struct {
	ID, Name, Installation string
	// By is who listed it.
	By *api.Caller
}

// Describe returns an object as a list's result. It reads the object just as an
// import does, so configuration that is generated from it plans empty.
func (r *Resource[M]) Describe(ctx context.Context, req list.ListRequest, found Found) (result list.ListResult, exists bool) {
	result = req.NewListResult(ctx)
	result.DisplayName = found.Name
	diags := &result.Diagnostics
	(&identity{types.StringValue(found.ID), types.StringValue(found.Installation), types.StringValue(found.By.TeamID)}).store(ctx, r.Kind, result.Identity, diags)
	if !req.IncludeResource {
		return result, true
	}

	var state M
	diags.Append(result.Resource.SetAttribute(ctx, path.Root("id"), found.ID)...)
	if diags.Append(result.Resource.Get(ctx, &state)...); diags.HasError() {
		return result, true
	}
	op := r.operation(reading, state, scratch{}, diags)
	op.identity, op.caller = result.Identity, found.By
	op.settleTeam(ctx)
	err := op.run(ctx, func(ctx context.Context) error { return r.Remote.Read(ctx, op, &state) })
	if op.report(ctx, err); err == nil {
		diags.Append(result.Resource.Set(ctx, &state)...)
	}
	return result, !op.gone(err)
}

// scratch is private state that nobody keeps.
type scratch map[string][]byte

func (s scratch) GetKey(_ context.Context, key string) ([]byte, diag.Diagnostics) { return s[key], nil }

func (s scratch) SetKey(_ context.Context, key string, value []byte) diag.Diagnostics {
	s[key] = value
	return nil
}
