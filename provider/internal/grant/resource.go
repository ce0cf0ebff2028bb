// Package grant is the ingle_grant resource.
package grant

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

var _ resource.ResourceWithModifyPlan = (*grantResource)(nil)

type grantResource struct {
	lifecycle.Resource[model]
}

// New returns the resource.
func New() resource.Resource {
	return &grantResource{lifecycle.Resource[model]{Kind: kind(), Remote: remote{}}}
}

type remote struct{}

func (remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	g, err := op.Client.CreateGrant(ctx, plan.toAPI())
	if api.HasCode(err, api.CodeNameTaken) {
		return lifecycle.ExistsError("The principal has this grant already.")
	} else if err == nil {
		plan.fromAPI(op, g)
	}
	return err
}

func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	g, err := find(ctx, op, state.ID.ValueString())
	if err == nil {
		state.fromAPI(op, g)
	}
	return err
}

// find takes a grant's ID or its place.
func find(ctx context.Context, op *lifecycle.Operation, ref string) (*api.Grant, error) {
	if api.IsID(ref) {
		return op.Client.GetGrant(ctx, ref)
	}
	place := strings.Split(ref, "/")
	if len(place) != 3 {
		return nil, fmt.Errorf("%q is neither a grant's ID nor PRINCIPAL/KIND/OBJECT, such as ada/secret/github", ref)
	}
	all, err := op.Client.ListGrants(ctx)
	if err != nil {
		return nil, err
	}
	means := func(ref, id, name string) bool { return ref == name || strings.EqualFold(ref, id) }
	for _, g := range all {
		if means(place[0], g.PrincipalID, g.PrincipalName) && place[1] == kindOf(&g) && means(place[2], g.ObjectID, g.ObjectName) {
			return &g, nil
		}
	}
	return nil, fmt.Errorf("%q has no grant of %s %q", place[0], place[1], place[2])
}

// Update has nothing to send: a new form of a reference is for the state alone.
func (remote) Update(context.Context, *lifecycle.Operation, *model, *model) error { return nil }

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteGrant(ctx, id)
}
