package secret

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
)

const githubPreset = "github"

// ValidateConfig checks how the top-level attributes go together.
func (*secretResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	secret := check.Parts{Path: path.Empty(), Values: map[string]attr.Value{}}
	for _, name := range []string{"preset", "hosts", "auth", "per_host", "scope"} {
		var value attr.Value
		resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root(name), &value)...)
		secret.Values[name] = value
	}
	if resp.Diagnostics.HasError() {
		return
	}
	checkForm(secret, &resp.Diagnostics)
	if scope, ok := secret.Values["scope"].(types.Object); ok && secret.Has("scope") {
		checkScope(secret, check.Parts{Path: path.Root("scope"), Values: scope.Attributes()}, &resp.Diagnostics)
	}
}

func checkForm(secret check.Parts, diags *diag.Diagnostics) {
	for _, name := range []string{"auth", "per_host"} {
		if secret.Has("preset") && secret.Has(name) {
			secret.Refuse(name, "does not go with preset, which says where the value goes; remove one of the two", diags)
		}
	}
	if !secret.Lacks("preset") {
		return
	}
	if secret.Values["hosts"].IsNull() {
		secret.Refuse("hosts", "is required without a preset; list the hosts that may receive the value", diags)
	}
	if secret.Lacks("auth") && secret.Lacks("per_host") {
		secret.Refuse("auth", `is required without a preset or per_host; say where the value goes, such as { type = "bearer" }`, diags)
	}
}

func checkScope(secret, scope check.Parts, diags *diag.Diagnostics) {
	mayBeGitHub := secret.Values["preset"].IsUnknown() || secret.Text("preset") == githubPreset
	for _, name := range []string{"repositories", "access"} {
		if scope.Has(name) && !mayBeGitHub {
			scope.Refuse(name, fmt.Sprintf("needs preset = %q; for another service, use methods and path_prefixes", githubPreset), diags)
		}
	}
	for _, name := range []string{"regions", "services"} {
		if scope.Has(name) && !maySign(secret) {
			scope.Refuse(name, fmt.Sprintf("applies only to the aws preset and type %q; remove it", api.AuthAWSSigV4), diags)
		}
	}
}

// maySign reports whether any of a secret's forms could be AWS's. Only the
// appliance knows the forms of a preset.
func maySign(secret check.Parts) bool {
	perHost, _ := secret.Values["per_host"].(types.List)
	if !secret.Lacks("preset") || perHost.IsUnknown() {
		return true
	}
	for _, value := range append(perHost.Elements(), secret.Values["auth"]) {
		form, _ := value.(types.Object)
		typ, _ := form.Attributes()["type"].(types.String)
		if form.IsUnknown() || typ.IsUnknown() || typ.ValueString() == api.AuthAWSSigV4 {
			return true
		}
	}
	return false
}

// checkAuth checks that the parts of auth, or of an entry of per_host, suit its type.
func checkAuth(auth check.Parts, diags *diag.Diagnostics) {
	typ := auth.Text("type")
	if typ == "" {
		return
	}
	for _, part := range []struct{ name, owner, ifMissing string }{
		{"header", api.AuthAPIKey, `name the header that holds the value, such as "X-Api-Key"`},
		{"prefix", api.AuthAPIKey, ""},
		{"username", api.AuthBasic, ""},
		{"headers", api.AuthCustom, `give the headers that hold the value, such as { X-Token = "{{ value }}" }`},
	} {
		switch {
		case typ != part.owner && auth.Has(part.name):
			auth.Refuse(part.name, fmt.Sprintf("does not apply when type is %q; remove it, or use %q", typ, part.owner), diags)
		case typ == part.owner && part.ifMissing != "" && auth.Lacks(part.name):
			auth.Refuse(part.name, fmt.Sprintf("is required when type is %q; %s", typ, part.ifMissing), diags)
		}
	}
}

// usableValue applies the appliance's checks on a value while it is still a plan.
type usableValue struct{ check.Must }

func (usableValue) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	if e, ok := errors.AsType[*api.Error](api.SecretValue(req.ConfigValue.ValueString()).Check()); ok {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid Attribute Value", fmt.Sprintf("%s %s.", req.Path, e.Message))
	}
}
