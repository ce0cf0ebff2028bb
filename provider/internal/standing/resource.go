// Package standing is the resources for the rules that hold without being
// bound: ingle_default_egress_policy and ingle_egress_ceiling.
package standing

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/rule"
)

type model struct {
	lifecycle.Unnamed
	rule.Lists
}

// remote manages rules that always exist, and may be empty.
type remote struct {
	id string
	// get also reports whether the appliance would refuse any change.
	get func(context.Context, *client.Client) (rules *api.EgressRules, pinned bool, err error)
	set func(context.Context, *client.Client, api.EgressRules) error
}

// Create overwrites no other rules. It accepts the same ones, which a create
// whose answer was lost has left, and leaves pinned ones for the appliance to
// refuse, since an import would not help.
func (r remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	present, pinned, err := r.get(ctx, op.Client)
	if err != nil {
		return err
	}
	if !pinned && !present.IsEmpty() && !plan.Equal(rule.FromAPI(present)) {
		return lifecycle.ExistsError("It already has other rules, which are left as they are.")
	}
	if err := r.set(ctx, op.Client, plan.ToAPI()); err != nil {
		return err
	}
	plan.ID = types.StringValue(r.id)
	return nil
}

// Read takes rules that were emptied for an edit, never for a deletion: an
// installation that is not the resource's own could answer just the same.
func (r remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	present, _, err := r.get(ctx, op.Client)
	if err == nil {
		state.Lists = *rule.FromAPI(present)
	}
	return err
}

func (r remote) Update(ctx context.Context, op *lifecycle.Operation, _, plan *model) error {
	return r.set(ctx, op.Client, plan.ToAPI())
}

func (r remote) Delete(ctx context.Context, op *lifecycle.Operation, _ string) error {
	return r.set(ctx, op.Client, api.EgressRules{})
}
