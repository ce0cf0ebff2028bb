// Package template is the ingle_template resource.
package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

var (
	_ resource.ResourceWithModifyPlan       = (*templateResource)(nil)
	_ resource.ResourceWithConfigValidators = (*templateResource)(nil)
)

type templateResource struct {
	lifecycle.Resource[model]
}

// New returns the resource.
func New() resource.Resource {
	return &templateResource{lifecycle.Resource[model]{Kind: kind(), Remote: remote{}}}
}

type remote struct{}

func (remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	if err := upload(ctx, op, plan); err != nil {
		return err
	}
	started, err := op.Client.CreateTemplate(ctx, plan.toAPI())
	if err != nil {
		return err
	}
	return awaitBuild(ctx, op, plan, started)
}

func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	t, err := op.Client.GetTemplate(ctx, state.ID.ValueString())
	if err != nil {
		return err
	}
	if t.Builtin {
		return fmt.Errorf("template %s is built in and cannot be managed; refer to it by name, or build on it with from_template", t.Name)
	}
	state.fromAPI(t)
	return nil
}

func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) error {
	current, err := op.Client.GetTemplate(ctx, state.ID.ValueString())
	if err != nil {
		return err
	}
	if current.Version > 0 && sameBuild(current.TemplateSpec, plan.toAPI()) {
		return relabel(ctx, op, plan, current)
	}

	if err := upload(ctx, op, plan); err != nil {
		return err
	}
	started, err := op.Client.UpdateTemplate(ctx, current.ID, plan.toAPI())
	if err != nil {
		return err
	}
	// The same spec need not start a build, yet a template with no version needs one.
	if started.Version == 0 && started.State != api.BuildBuilding {
		if started, err = op.Client.RebuildTemplate(ctx, current.ID, api.RebuildRequest{Cache: true}); err != nil {
			return err
		}
	}
	return awaitBuild(ctx, op, plan, started)
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteTemplate(ctx, id)
}

// relabel makes the changes that need no build. It sends back the appliance's
// own spec, so that a set in another order cannot start one.
func relabel(ctx context.Context, op *lifecycle.Operation, plan *model, current *api.Template) error {
	plan.fill(current)
	spec := current.TemplateSpec
	spec.Name, spec.FromArchive = plan.Name.ValueString(), plan.FromArchive.ValueString()
	if spec.Name == current.Name && spec.FromArchive == current.FromArchive {
		return nil
	}
	_, err := op.Client.UpdateTemplate(ctx, current.ID, spec)
	return err
}

// awaitBuild completes the plan however the wait ends, so the ID is never lost.
func awaitBuild(ctx context.Context, op *lifecycle.Operation, plan *model, started *api.Template) error {
	built, err := op.Client.WaitTemplate(ctx, started.ID, lifecycle.Progress(ctx))
	plan.fill(cmp.Or(built, started))
	return err
}

// upload sends the archive, if there is one, and holds it to the planned hash.
func upload(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	if plan.FromArchive.IsNull() {
		return nil
	}
	file := plan.FromArchive.ValueString()
	archive, err := op.Client.UploadArchive(ctx, file)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return api.Invalid("from_archive", "%v; give the path of a file on the machine that runs Terraform", err)
	}
	if err != nil {
		return fmt.Errorf("upload %s: %w", file, err)
	}
	convert.Fill(&plan.ArchiveSHA256, types.StringValue(archive.SHA256))
	if planned := plan.ArchiveSHA256.ValueString(); planned != archive.SHA256 {
		return api.Invalid("from_archive", "%s changed since the plan: its SHA-256 was %s and is now %s; plan again", file, planned, archive.SHA256)
	}
	return nil
}
