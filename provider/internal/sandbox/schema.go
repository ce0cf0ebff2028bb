package sandbox

import (
	"fmt"
	"maps"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/owner"
	"github.com/ingle-sh/ingle/provider/internal/rule"
	"github.com/ingle-sh/ingle/provider/internal/size"
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

// preparationTime is how long the setup script and the readiness check may take by default.
const preparationTime = (api.DefaultSetupSeconds + api.DefaultReadySeconds) * time.Second

func kind() lifecycle.Kind {
	all := arguments()
	maps.Copy(all, status())
	maps.Copy(all, controlAttributes())
	maps.Copy(all, workspaceAttributes())
	for name, attribute := range size.Attributes("Starts as the template's or the snapshot's when unset, and stays as it is when removed. A change restarts the guest and keeps the disk, which can only grow.") {
		attribute.Computed = true
		attribute.PlanModifiers = []planmodifier.Int64{int64planmodifier.UseStateForUnknown()}
		all[name] = attribute
	}
	return lifecycle.Kind{
		Type:        "ingle_sandbox",
		Noun:        "sandbox",
		Scope:       lifecycle.Owned,
		Description: "A long-lived microVM with its own disk, in which an agent's commands run.",
		Attributes:  owner.With(all),
		// A create may have to build a built-in template first.
		CreateTimeout: preparationTime + 55*time.Minute,
		UpdateTimeout: preparationTime + 25*time.Minute,
	}
}

func arguments() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"template": schema.StringAttribute{
			Optional: true,
			Computed: true,
			MarkdownDescription: "The name or ID of the template to start from. A new sandbox that is no fork defaults to `base`, and removing this changes nothing. " +
				"A different template replaces the sandbox and discards its disk; another way to refer to the same one does not.",
			Validators: check.NotEmpty(),
		},
		"template_version": schema.Int64Attribute{
			Optional: true,
			Computed: true,
			MarkdownDescription: "The version of the template that the sandbox runs. When unset it starts as the newest, and no rebuild changes it. " +
				"A change moves the sandbox in place: it restarts, and keeps only the files under `persistent_paths`.",
			Validators:    []validator.Int64{int64validator.AtLeast(1)},
			PlanModifiers: []planmodifier.Int64{int64planmodifier.UseStateForUnknown()},
		},
		"from_sandbox": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: "The name or ID of a sandbox to fork as it is at that moment, in place of `template`. " +
				"Changing or removing it later leaves the fork as it is.",
			Validators: append(check.NotEmpty(), stringvalidator.ConflictsWith(path.MatchRoot("template"), path.MatchRoot("from_snapshot"))),
		},
		"from_snapshot": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: "The name or ID of a snapshot to fork, in place of `template`. " +
				"A different snapshot replaces the sandbox and discards its disk; another way to refer to the same one does not, and neither does removing this.",
			Validators: append(check.NotEmpty(), stringvalidator.ConflictsWith(path.MatchRoot("template"))),
		},
		"egress_policies": zero.Set(schema.SetAttribute{
			ElementType:         types.StringType,
			MarkdownDescription: "The names or IDs of the policies that say what the sandbox may reach.",
			Validators:          check.Strings(setvalidator.SizeAtMost(api.MaxBoundPolicies)),
		}),
		"egress": rule.Object("The sandbox's own rules, which add to those of `egress_policies`. " +
			"With no policy and no `allow` rule here, it has the team's default policy."),
		"secrets": zero.Map(schema.MapAttribute{
			ElementType:         types.StringType,
			MarkdownDescription: "Maps an environment variable to the name or ID of a secret. The variable holds a stand-in, never the value.",
			Validators:          check.Env(mapvalidator.SizeAtMost(api.MaxBoundSecrets), mapvalidator.ValueStringsAre(check.NotEmpty()...)),
		}),
		"env": zero.Map(schema.MapAttribute{
			ElementType:         types.StringType,
			MarkdownDescription: "Environment variables for commands. The guest and the state hold them in the clear, so put credentials in `secrets`.",
			Validators:          check.Env(),
		}),
		"metadata": zero.Map(schema.MapAttribute{
			ElementType:         types.StringType,
			MarkdownDescription: "Labels by which sandboxes can be listed.",
			Validators:          check.Metadata(),
		}),
		"host_labels": zero.Map(schema.MapAttribute{
			ElementType: types.StringType,
			MarkdownDescription: fmt.Sprintf("Labels that the sandbox's host must all have, at most %d. "+
				"A change to labels that its host lacks moves it to another, in the background and with its processes.", api.MaxHostLabels),
			Validators: check.HostLabels(),
		}),
		"log_files": zero.Set(schema.SetAttribute{
			ElementType:         types.StringType,
			MarkdownDescription: fmt.Sprintf("Absolute paths in the sandbox, at most %d. The lines that are added to those files go to the audit trail.", api.MaxLogFiles),
			Validators:          []validator.Set{setvalidator.NoNullValues(), validLogFiles{"must be valid paths"}},
		}),
	}
}

func status() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"state": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The state at the last refresh, such as `running`, `paused` or `stopped`. It is observed; `desired_state` manages it.",
		},
		"host_id": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The ID of its host at the last refresh. A drain, a failover or new `host_labels` change it, which is not drift.",
		},
		"host_name": schema.StringAttribute{Computed: true, MarkdownDescription: "That host's name."},
		"snapshot_id": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The ID of the snapshot that the sandbox was forked from, if any.",
			PlanModifiers:       []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
		},
		"template_id": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The ID of the template that `template` was bound to, or that a fork's source came from.",
			PlanModifiers:       []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
		},
		"latest_template_version": schema.Int64Attribute{
			Computed:            true,
			MarkdownDescription: "The template's newest version at the last refresh, or null if the template has been deleted.",
		},
		"persistent_paths": schema.SetAttribute{
			Computed:            true,
			ElementType:         types.StringType,
			MarkdownDescription: "The directories that a change of `template_version` keeps.",
		},
		"agent_cmd": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The command that runs the template's agent, if it names one.",
		},
	}
}
