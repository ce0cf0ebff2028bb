package sandbox

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/file"
	"github.com/ingle-sh/ingle/provider/internal/startup"
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

// workspace is how the appliance prepares a sandbox, and how far it has got.
type workspace struct {
	startup.Startup
	Files               map[string]file.Entry `tfsdk:"files"`
	SetupScript         types.String          `tfsdk:"setup_script"`
	SetupVersion        types.Int64           `tfsdk:"setup_version"`
	SetupTimeoutSeconds types.Int64           `tfsdk:"setup_timeout_seconds"`
	DesiredState        types.String          `tfsdk:"desired_state"`
	Preparation         types.Object          `tfsdk:"preparation"`
}

func workspaceAttributes() map[string]schema.Attribute {
	all := startup.Attributes("Runs in the background after the setup script and after each boot, beside the template's own. A change replaces the running process.")
	maps.Copy(all, map[string]schema.Attribute{
		"files": zero.NestedMap(schema.MapNestedAttribute{
			MarkdownDescription: "Files and directories to place, by absolute path in the sandbox. Each sets exactly one of `content`, `content_base64` and `source`. " +
				"One is placed again only when its content, mode or owner changes, and stays in the sandbox when its entry is removed.",
			NestedObject: schema.NestedAttributeObject{Attributes: file.Attributes(), Validators: file.Validators()},
			Validators:   []validator.Map{mapvalidator.NoNullValues(), validFiles{"must have valid paths"}},
		}),
		"setup_script": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: "Runs once, after `files` are placed, with the sandbox's secrets and egress: by its `#!` line, or else by `/bin/sh -e`. " +
				"Once it has succeeded, only a change of `setup_version` runs it again.",
			Validators: check.Script(),
		},
		"setup_version": zero.Int64(schema.Int64Attribute{
			MarkdownDescription: "Any change of this number runs `setup_script` again, on the same disk. Defaults to 0.",
			Validators:          []validator.Int64{int64validator.AtLeast(0)},
		}),
		"setup_timeout_seconds": schema.Int64Attribute{
			Optional: true,
			MarkdownDescription: fmt.Sprintf("How long `setup_script` may run, or %d when unset. For more than that, raise `timeouts` too.",
				api.DefaultSetupSeconds),
			Validators: check.Between(1, api.MaxTimeoutSeconds),
		},
		"desired_state": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: "`running` or `paused`: the state to bring the sandbox to when this is set, and after a change for which it had to be woken. " +
				"Unset leaves it unmanaged. A pause or a resume that someone asks for is drift; a timer's pause or a wake by use is not.",
			Validators: []validator.String{stringvalidator.OneOf(string(api.SandboxRunning), string(api.SandboxPaused))},
		},
		"preparation": preparationAttribute(),
	})
	return all
}

// preparationAttribute leaves out the API's message, which holds what the guest printed.
func preparationAttribute() schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{
		Computed:            true,
		MarkdownDescription: "How far the sandbox has been prepared. Null if nothing was ever asked for.",
		Attributes: map[string]schema.Attribute{
			"state":         schema.StringAttribute{Computed: true, MarkdownDescription: "`running`, `ready` or `failed`."},
			"step":          schema.StringAttribute{Computed: true, MarkdownDescription: "The argument that is being carried out or has failed, such as `setup_script`."},
			"setup_version": schema.Int64Attribute{Computed: true, MarkdownDescription: "The `setup_version` at which the script last succeeded, if it has."},
		},
	}
}

var preparationTypes = map[string]attr.Type{"state": types.StringType, "step": types.StringType, "setup_version": types.Int64Type}

func preparationFromAPI(got *api.Preparation) types.Object {
	if got == nil {
		return types.ObjectNull(preparationTypes)
	}
	version := types.Int64Null()
	if got.SetupVersion != nil {
		version = types.Int64Value(int64(*got.SetupVersion))
	}
	return types.ObjectValueMust(preparationTypes, map[string]attr.Value{
		"state": types.StringValue(got.State), "step": convert.String(got.Step), "setup_version": version,
	})
}

// progress returns the recorded preparation, which is zero if there is none.
func (w *workspace) progress() api.Preparation {
	parts := w.Preparation.Attributes()
	state, _ := parts["state"].(types.String)
	step, _ := parts["step"].(types.String)
	p := api.Preparation{State: state.ValueString(), Step: step.ValueString()}
	if version, _ := parts["setup_version"].(types.Int64); !version.IsNull() {
		p.SetupVersion = new(int(version.ValueInt64()))
	}
	return p
}

func (w *workspace) toAPI() api.Workspace {
	files := map[string]api.File{}
	for path, entry := range w.Files {
		files[path] = entry.ToAPI()
	}
	return api.Workspace{
		Files:               files,
		SetupScript:         w.SetupScript.ValueString(),
		SetupVersion:        int(w.SetupVersion.ValueInt64()),
		SetupTimeoutSeconds: int(w.SetupTimeoutSeconds.ValueInt64()),
		Startup:             w.ToAPI(),
		DesiredState:        api.SandboxState(w.DesiredState.ValueString()),
	}
}

func (w *workspace) fromAPI(sb *api.Sandbox) {
	files := map[string]file.Entry{}
	for path, got := range sb.Files {
		files[path] = file.FromAPI(got)
	}
	w.Files = files
	w.SetupScript = convert.String(sb.SetupScript)
	w.SetupVersion = types.Int64Value(int64(sb.SetupVersion))
	w.SetupTimeoutSeconds = convert.Int(sb.SetupTimeoutSeconds)
	w.Startup = startup.FromAPI(sb.Startup)
	w.DesiredState = convert.String(string(sb.DesiredState))
	w.Preparation = preparationFromAPI(sb.Preparation)
}

// upload sends the sources whose content is not in placed already.
func (w *workspace) upload(ctx context.Context, c *client.Client, placed map[string]file.Entry) error {
	for _, path := range slices.Sorted(maps.Keys(w.Files)) {
		entry := w.Files[path]
		if entry.SHA256.Equal(placed[path].SHA256) {
			continue
		}
		if err := entry.Upload(ctx, c, api.Key("files", path)); err != nil {
			return err
		}
		w.Files[path] = entry
	}
	return nil
}

func addWorkspaceChanges(update *api.SandboxUpdate, from, to api.Workspace) {
	update.Files = unless(reflect.DeepEqual(from.Files, to.Files), to.Files)
	update.SetupScript = unless(from.SetupScript == to.SetupScript, to.SetupScript)
	update.SetupVersion = unless(from.SetupVersion == to.SetupVersion, to.SetupVersion)
	update.SetupTimeoutSeconds = unless(from.SetupTimeoutSeconds == to.SetupTimeoutSeconds, to.SetupTimeoutSeconds)
	update.StartCmd = unless(from.StartCmd == to.StartCmd, to.StartCmd)
	update.ReadyCmd = unless(from.ReadyCmd == to.ReadyCmd, to.ReadyCmd)
	update.ReadyTimeoutSeconds = unless(from.ReadyTimeoutSeconds == to.ReadyTimeoutSeconds, to.ReadyTimeoutSeconds)
	update.DesiredState = unless(from.DesiredState == to.DesiredState, to.DesiredState)
}
