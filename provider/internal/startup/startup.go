// Package startup holds the attributes of a long-running process and its
// readiness check, which templates and sandboxes share.
package startup

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/convert"
)

// Startup is embedded in a resource's model.
type Startup struct {
	StartCmd            types.String `tfsdk:"start_cmd"`
	ReadyCmd            types.String `tfsdk:"ready_cmd"`
	ReadyTimeoutSeconds types.Int64  `tfsdk:"ready_timeout_seconds"`
}

// FromAPI returns a Startup whose unset parts are null.
func FromAPI(s api.Startup) Startup {
	return Startup{
		StartCmd:            convert.String(s.StartCmd),
		ReadyCmd:            convert.String(s.ReadyCmd),
		ReadyTimeoutSeconds: convert.Int(s.ReadyTimeoutSeconds),
	}
}

// ToAPI leaves the parts that are null or unknown unset.
func (s Startup) ToAPI() api.Startup {
	return api.Startup{
		StartCmd:            s.StartCmd.ValueString(),
		ReadyCmd:            s.ReadyCmd.ValueString(),
		ReadyTimeoutSeconds: int(s.ReadyTimeoutSeconds.ValueInt64()),
	}
}

// Attributes returns the three optional attributes, with note at the end of
// start_cmd's description.
func Attributes(note string) map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"start_cmd": schema.StringAttribute{
			Optional:            true,
			MarkdownDescription: "A long-running command for `/bin/sh -c`, which does not keep a sandbox from being idle. " + note,
			Validators:          check.Script(),
		},
		"ready_cmd": schema.StringAttribute{
			Optional:            true,
			MarkdownDescription: "A command for `/bin/sh -c` that is repeated until it exits with 0. The apply waits for that.",
			Validators:          check.Script(),
		},
		"ready_timeout_seconds": schema.Int64Attribute{
			Optional:            true,
			MarkdownDescription: fmt.Sprintf("How long `ready_cmd` is repeated, or %d when unset.", api.DefaultReadySeconds),
			Validators:          check.Between(1, api.MaxTimeoutSeconds),
		},
	}
}
