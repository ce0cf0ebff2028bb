package template

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/objectvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// appliedKey is where private state keeps the revision of the password that
// Terraform wrote or imported. Any other revision is someone else's.
const appliedKey = "applied_registry_auth_revision"

type registryAuth struct {
	Username types.String `tfsdk:"username"`
	// Password is always null: a model is read from a plan or a state.
	Password        types.String `tfsdk:"password_wo"`
	PasswordVersion types.Int64  `tfsdk:"password_wo_version"`
}

// fromAPI keeps the password's version, which only the state has. a may be nil.
func (a *registryAuth) fromAPI(got *api.RegistryAuth) *registryAuth {
	if got == nil {
		return nil
	}
	return &registryAuth{Username: types.StringValue(got.Username), PasswordVersion: cmp.Or(a, &registryAuth{}).PasswordVersion}
}

func registryAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"registry_auth": schema.SingleNestedAttribute{
			Optional:            true,
			MarkdownDescription: "The login to the registry of `from_image`.",
			Validators:          []validator.Object{objectvalidator.AlsoRequires(path.MatchRoot("from_image"))},
			Attributes: map[string]schema.Attribute{
				"username": schema.StringAttribute{Required: true, MarkdownDescription: "The user's name.", Validators: check.NotEmpty()},
				"password_wo": schema.StringAttribute{
					Required:  true,
					Sensitive: true,
					WriteOnly: true,
					MarkdownDescription: "The password or token. Terraform stores it nowhere and so cannot see it change. " +
						"It is sent with each build, and when `username` or `password_wo_version` changes.",
					Validators: check.NotEmpty(),
				},
				"password_wo_version": schema.Int64Attribute{
					Optional:            true,
					MarkdownDescription: "Any change of this number sends `password_wo` again.",
				},
			},
		},
		"registry_auth_revision": schema.Int64Attribute{
			Computed:            true,
			MarkdownDescription: "Rises each time the stored registry password changes, whoever changes it.",
		},
	}
}

// passwordDrifted reports whether someone else has changed the stored password.
func passwordDrifted(ctx context.Context, state model, resp *resource.ModifyPlanResponse) bool {
	applied := lifecycle.Recall[int64](ctx, resp.Private, appliedKey, &resp.Diagnostics)
	if state.RegistryAuth == nil || applied == state.RegistryAuthRevision.ValueInt64() {
		return false
	}
	resp.Diagnostics.AddAttributeWarning(path.Root("registry_auth"), "Registry password changed outside Terraform", fmt.Sprintf(
		"That of template %s is at revision %s, and Terraform last applied revision %d. This plan sets it to password_wo again.",
		state.Name, state.RegistryAuthRevision, applied))
	return true
}

// withPassword returns the plan's spec, with the password if the plan left its
// revision unknown. It drops the framework's diagnostics, which may quote it.
func withPassword(ctx context.Context, op *lifecycle.Operation, plan *model) (api.TemplateSpec, error) {
	spec := plan.toAPI()
	if spec.RegistryAuth == nil || !plan.RegistryAuthRevision.IsUnknown() {
		return spec, nil
	}
	var password string
	if op.Config.GetAttribute(ctx, path.Root("registry_auth").AtName("password_wo"), &password).HasError() {
		return spec, api.Invalid("registry_auth.password", "has no value; an ephemeral variable has to be given to apply as well as to plan")
	}
	spec.RegistryAuth.Password = api.SecretValue(password)
	return spec, nil
}

// acceptPassword records the stored password as the one that is wanted.
func acceptPassword(ctx context.Context, op *lifecycle.Operation, t *api.Template) {
	lifecycle.Remember(ctx, op.Private, appliedKey, int64(t.RegistryAuthRevision), op.Diagnostics)
}
