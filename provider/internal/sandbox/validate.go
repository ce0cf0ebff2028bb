package sandbox

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/file"
)

// validFiles applies the API's rules for paths and for the size of all content.
// Each entry has validators of its own.
type validFiles struct{ check.Must }

func (validFiles) ValidateMap(_ context.Context, req validator.MapRequest, resp *validator.MapResponse) {
	files := map[string]api.File{}
	for key, value := range req.ConfigValue.Elements() {
		entry, _ := value.(types.Object)
		if files[key] = file.Outline(entry); files[key].Check("") != nil {
			return
		}
	}
	if err := (api.Workspace{Files: files}).Check(); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid Attribute Value", err.Error())
	}
}

// validFailover applies the API's rule that there must be checkpoints to restore.
type validFailover struct{ check.Must }

func (validFailover) ValidateBool(ctx context.Context, req validator.BoolRequest, resp *validator.BoolResponse) {
	var every types.Int64
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("checkpoint_every_seconds"), &every)...)
	if every.IsUnknown() || every.ValueInt64() != 0 {
		return
	}
	if err := (api.Controls{Failover: req.ConfigValue.ValueBool()}).Check(); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid Attribute Value", err.Error())
	}
}

// validLogFiles applies the API's rules to the paths that are known.
type validLogFiles struct{ check.Must }

func (validLogFiles) ValidateSet(_ context.Context, req validator.SetRequest, resp *validator.SetResponse) {
	var known []string
	for _, value := range req.ConfigValue.Elements() {
		if name, _ := value.(types.String); !name.IsUnknown() && !name.IsNull() {
			known = append(known, name.ValueString())
		}
	}
	if err := api.CheckLogFiles(known); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid Attribute Value", err.Error())
	}
}
