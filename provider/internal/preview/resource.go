// Package preview is the ingle_preview resource.
package preview

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

var _ resource.ResourceWithModifyPlan = (*previewResource)(nil)

type previewResource struct {
	lifecycle.Resource[model]
}

// New returns the resource.
func New() resource.Resource {
	r := &previewResource{lifecycle.Resource[model]{Kind: kind()}}
	r.Remote = remote{r}
	return r
}

type remote struct{ resource *previewResource }

// Create looks before it writes, since the API's PUT would replace a preview.
// It refuses even one that is just as declared, which may be another resource's
// and would end with either of the two.
func (r remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	sandbox, err := findSandbox(ctx, op, plan.Sandbox.ValueString())
	if err != nil {
		return err
	}
	id, creating := join(sandbox, plan.port()), &r.resource.Connection.NewPreviews
	if _, twice := creating.LoadOrStore(id, true); twice {
		return api.Invalid("port", "another resource in this run creates the same preview; a port has only one, so remove one of the two")
	}
	defer creating.Delete(id)

	if present, err := op.Client.GetPreview(ctx, sandbox, plan.port()); err == nil {
		return lifecycle.ExistsError("The port already has a " + present.Access + " preview, which is left as it is.")
	} else if !api.HasCode(err, api.CodeNotFound) {
		return err
	}
	made, err := op.Client.PutPreview(ctx, sandbox, plan.port(), plan.toAPI())
	if err == nil {
		*plan = plan.fromAPI(made)
	}
	return err
}

// findSandbox returns a sandbox's ID.
func findSandbox(ctx context.Context, op *lifecycle.Operation, ref string) (string, error) {
	sb, err := op.Client.GetSandbox(ctx, ref)
	if api.HasCode(err, api.CodeNotFound) {
		return "", api.Invalid("sandbox", "there is no sandbox %q; "+
			"if this configuration creates or renames it, refer to that resource's id or name attribute", ref)
	} else if err != nil {
		return "", err
	}
	return sb.ID, nil
}

// Read finds the preview gone if its sandbox is, whichever sandbox has that name now.
func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	sandbox, port, err := split(state.ID.ValueString())
	if err != nil {
		return err
	}
	got, err := op.Client.GetPreview(ctx, sandbox, port)
	if err != nil {
		return err
	}
	if importing := state.Sandbox.IsNull(); importing {
		state.Sandbox = types.StringValue(sandbox)
	}
	*state = state.fromAPI(got)
	return nil
}

// Update sends nothing for a new value of sandbox, which is for the state alone.
func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) error {
	if plan.toAPI() == state.toAPI() {
		return nil
	}
	_, err := op.Client.PutPreview(ctx, state.SandboxID.ValueString(), state.port(), plan.toAPI())
	return err
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	sandbox, port, err := split(id)
	if err != nil {
		return err
	}
	return op.Client.DeletePreview(ctx, sandbox, port)
}
