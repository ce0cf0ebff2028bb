// Package template is the ingle_template resource.
package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"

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
	spec, err := withPassword(ctx, op, plan)
	if err != nil {
		return err
	}
	started, err := op.Client.CreateTemplate(ctx, spec)
	if err != nil {
		return err
	}
	acceptPassword(ctx, op, started)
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
	if t.Automatic {
		return fmt.Errorf("the appliance keeps template %s for sandboxes from an image, so it cannot be managed; declare your own with from_image", t.Name)
	}
	if importing := state.Version.IsNull(); importing {
		acceptPassword(ctx, op, t)
	}
	rememberBuild(ctx, op, t)
	state.fromAPI(t)
	return nil
}

// Update starts a build only if the plan left the version unknown.
func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) error {
	current, err := op.Client.GetTemplate(ctx, state.ID.ValueString())
	if err != nil {
		return err
	}
	mayBuild := plan.Version.IsUnknown()
	switch {
	case mayBuild:
		err = upload(ctx, op, plan)
	case !plan.RegistryAuthRevision.IsUnknown() && reflect.DeepEqual(state.toAPI(), plan.toAPI()):
		return nil // only Terraform's own arguments change
	case latestBuild(current) != api.BuildReady || !sameBuild(current.TemplateSpec, plan.toAPI()):
		err = errors.New("it has been changed or built since the plan, so this update would start a build that the plan did not show; plan again")
	}
	if err != nil {
		return err
	}

	spec, err := withPassword(ctx, op, plan)
	if err != nil {
		return err
	}
	t, err := op.Client.UpdateTemplate(ctx, current.ID, spec)
	if err != nil {
		return err
	}
	if plan.RegistryAuthRevision.IsUnknown() {
		acceptPassword(ctx, op, t)
	}
	// The same spec need not start a build, yet a template with no version needs one.
	if t.Version == 0 && !building(t) {
		if t, err = op.Client.RebuildTemplate(ctx, t.ID, api.RebuildRequest{Cache: true}); err != nil {
			return err
		}
	}
	if !mayBuild {
		plan.fill(t)
		return nil
	}
	return awaitBuild(ctx, op, plan, t)
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteTemplate(ctx, id)
}

// latestBuildKey is where private state keeps the state of the latest build.
const latestBuildKey = "latest_build"

func latestBuild(t *api.Template) api.BuildState {
	return cmp.Or(t.LatestBuild, &api.Build{State: t.State}).State
}

func rememberBuild(ctx context.Context, op *lifecycle.Operation, t *api.Template) {
	lifecycle.Remember(ctx, op.Private, latestBuildKey, string(latestBuild(t)), op.Diagnostics)
}

// upload sends the local files, and holds each to its planned hash.
func upload(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	for i, step := range plan.Steps {
		if step.Copy == nil {
			continue
		}
		if err := step.Copy.Upload(ctx, op.Client, fmt.Sprintf("steps[%d].copy", i)); err != nil {
			return err
		}
	}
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
