package template

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/file"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// values are a resource's attributes. Unlike a model, they can hold an unknown map or list.
type values = map[string]attr.Value

// ModifyPlan hashes the local files and works out whether there may be a new
// version. It does not ask the appliance.
func (r *templateResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	lifecycle.PlanName(ctx, &r.Connection.Templates, req, &resp.Diagnostics)
	var state model
	var prior, plan types.Object
	if !req.State.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
		resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	}
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}

	planned := plan.Attributes()
	hashArchive(planned, &resp.Diagnostics)
	hashCopies(ctx, planned, &resp.Diagnostics)
	if !req.State.Raw.IsNull() && !resp.Diagnostics.HasError() {
		planStatus(ctx, state, prior, planned, resp)
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, types.ObjectValueMust(plan.AttributeTypes(ctx), planned))...)
}

// planStatus leaves version unknown exactly when a build may run, and
// registry_auth_revision when the password is to be sent or removed.
func planStatus(ctx context.Context, state model, prior types.Object, planned values, resp *resource.ModifyPlanResponse) {
	was := prior.Attributes()
	planned["version"], planned["registry_auth_revision"] = state.Version, state.RegistryAuthRevision
	hasLogin := !planned["registry_auth"].IsNull()
	newLogin := !planned["registry_auth"].Equal(was["registry_auth"]) || hasLogin && passwordDrifted(ctx, state, resp)

	spec, known := plannedSpec(ctx, prior, planned, &resp.Diagnostics)
	builds := true
	switch latest := api.BuildState(lifecycle.Recall[string](ctx, resp.Private, latestBuildKey, &resp.Diagnostics)); {
	case state.Version.ValueInt64() == 0, !known:
	case !sameBuild(state.toAPI(), spec):
		warnOfAccessOnly(state, spec, &resp.Diagnostics)
	case latest != api.BuildReady && (newLogin || !planned["name"].Equal(state.Name) || !planned["warm_pool"].Equal(state.WarmPool) || !reflect.DeepEqual(state.toAPI(), spec)):
		resp.Diagnostics.AddWarning("A template may get a new version", fmt.Sprintf(
			"The latest build of template %s has not succeeded, so any update of it may build again.", state.Name))
	default:
		builds = false
	}
	if builds {
		planned["version"] = types.Int64Unknown()
	}
	if newLogin || hasLogin && builds {
		planned["registry_auth_revision"] = types.Int64Unknown()
	}
}

// plannedSpec returns the planned spec with the prior name, pool and login, unless
// something that a build reads is not known until apply.
func plannedSpec(ctx context.Context, prior types.Object, planned values, diags *diag.Diagnostics) (spec api.TemplateSpec, known bool) {
	was, built := prior.Attributes(), maps.Clone(planned)
	for _, name := range []string{"name", "warm_pool", "timeouts", "registry_auth"} {
		built[name] = was[name]
	}
	object := types.ObjectValueMust(prior.AttributeTypes(ctx), built)
	if !convert.Known(ctx, object) {
		return spec, false
	}
	var m model
	diags.Append(object.As(ctx, &m, basetypes.ObjectAsOptions{})...)
	return m.toAPI(), true
}

// warnOfAccessOnly explains a build that changes no step, as when a policy that
// is referred to by name gets another.
func warnOfAccessOnly(state model, spec api.TemplateSpec, diags *diag.Diagnostics) {
	was := state.toAPI()
	spec.EgressPolicies, spec.Egress, spec.Secrets = was.EgressPolicies, was.Egress, was.Secrets
	if sameBuild(was, spec) {
		diags.AddWarning("A template will get a new version", fmt.Sprintf(
			"Only egress_policies, egress or secrets of template %s change, but they are part of what is built. "+
				"Refer to policies and secrets by id, and renaming one builds nothing.", state.Name))
	}
}

// sameBuild reports whether two specs differ at most in what a build ignores:
// the name, the pool, the login, the labels of local files and the order of sets.
func sameBuild(a, b api.TemplateSpec) bool { return reflect.DeepEqual(content(a), content(b)) }

func content(spec api.TemplateSpec) api.TemplateSpec {
	var m model
	m.fromAPI(&api.Template{TemplateSpec: spec}) // gives empty things one form
	spec = m.toAPI()
	spec.Name, spec.FromArchive, spec.RegistryAuth, spec.WarmPool = "", "", nil, 0
	for _, step := range spec.Steps {
		if step.Copy != nil {
			step.Copy.Source, step.Copy.Exclude = "", nil
		}
	}
	return spec
}

// hashArchive leaves the hash of a file that does not exist unknown, as the
// same apply may yet write it.
func hashArchive(planned values, diags *diag.Diagnostics) {
	archive, _ := planned["from_archive"].(types.String)
	if archive.IsNull() || archive.IsUnknown() {
		planned["archive_sha256"] = archive
		return
	}
	switch sum, err := client.HashArchive(archive.ValueString()); {
	case errors.Is(err, fs.ErrNotExist):
		planned["archive_sha256"] = types.StringUnknown()
	case err != nil:
		diags.AddAttributeError(path.Root("from_archive"), "Cannot read the archive", err.Error())
	default:
		planned["archive_sha256"] = types.StringValue(sum)
	}
}

func hashCopies(ctx context.Context, planned values, diags *diag.Diagnostics) {
	list, _ := planned["steps"].(types.List)
	if list.IsNull() || list.IsUnknown() {
		return
	}
	steps := list.Elements()
	for i := range steps {
		step, _ := steps[i].(types.Object)
		parts := step.Attributes()
		if entry, known := parts["copy"].(types.Object); known {
			parts["copy"] = file.Hash(ctx, path.Root("steps").AtListIndex(i).AtName("copy"), entry, diags)
			steps[i] = types.ObjectValueMust(step.AttributeTypes(ctx), parts)
		}
	}
	planned["steps"] = types.ListValueMust(list.ElementType(ctx), steps)
}
