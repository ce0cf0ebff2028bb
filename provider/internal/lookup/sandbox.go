package lookup

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/selection"
)

func sandbox() datasource.DataSource {
	return one("ingle_sandbox", "sandbox", "One sandbox, with its state and usage. Reading it does not wake it.",
		merged(sandboxStatus(), sandboxSettings()), (*client.Client).GetSandbox)
}

func sandboxes() datasource.DataSource {
	return &source[selection.Sandboxes]{
		typeName: "ingle_sandboxes", noun: "the sandboxes",
		description: "The sandboxes that match every filter that is set. Reading them wakes none.",
		arguments: attributes{
			"state":       schema.StringAttribute{Optional: true, MarkdownDescription: selection.State(), Validators: selection.ValidState()},
			"template":    filter(selection.Template),
			"name_prefix": filter(selection.NamePrefix),
			"host":        filter(selection.Host),
			"metadata": schema.MapAttribute{
				Optional: true, ElementType: types.StringType, MarkdownDescription: selection.Metadata, Validators: check.Metadata(),
			},
		},
		results: attributes{"sandboxes": objects("All that match, by name. `ingle_sandbox` has the rest of each one's settings.", sandboxStatus())},
		fetch: func(ctx context.Context, c *client.Client, _ string, args selection.Sandboxes) (any, error) {
			found, err := args.List(ctx, c)
			return map[string]any{"sandboxes": found}, err
		},
	}
}

func sandboxStatus() attributes {
	return merged(named(), ownership(), size(), attributes{
		"state":                   text("Such as `running`, `paused`, `stopped` or `failed`."),
		"status_message":          text("The progress of its create, or why it failed, stopped or lost its memory."),
		"desired_state":           text("`running` or `paused`, if one is declared."),
		"metadata":                textMap("Its labels."),
		"template_id":             text("The ID of its template."),
		"template_version":        whole("The version of that template which it has."),
		"latest_template_version": whole("The template's newest version, or 0 if the template has been deleted."),
		"snapshot_id":             text("The ID of the snapshot that it was forked from."),
		"parent_id":               text("The ID of the sandbox that it was forked from, directly or through a snapshot."),
		"stale_guest":             flag("Whether a restart would give it a newer kernel or agent."),
		"deletion_protection":     flag("Whether the appliance refuses to delete it."),
		"delete_at":               text("When `delete_after_paused_seconds` will delete it, in RFC 3339."),
		"host_id":                 text("The ID of the host that it is on now."),
		"host_name":               text("That host's name."),
		"host_lost":               flag("Whether that host's lease has lapsed. `state` is then the last that was known."),
		"host_labels":             textMap("The labels that its host must have."),
		"failover":                flag("Whether another host restores its last uploaded checkpoint when its own is lost."),
		"storage":                 storage("the sandbox"),
		"recovery_point_at":       text("The instant of its newest state in the bucket, from a pause or a checkpoint, in RFC 3339."),
		"last_recovery": object("The last time that it went back to an earlier state without being asked. Null if it never has.", attributes{
			"cause":            text("`host_lost`, or `damaged` if its newest upload was."),
			"at":               text("When, in RFC 3339."),
			"from_host":        text("The name of the host that was lost."),
			"saved_at":         text("The instant that it went back to, in RFC 3339."),
			"checkpoint_id":    text("The checkpoint that held that instant, unless a pause did."),
			"lost_seconds":     number("The time from `saved_at` to when it was last known to run."),
			"kept_snapshot_id": text("A snapshot of the newer state, once there is one."),
		}),
		"preparation": object("How far its files, setup script and start command have got. Null if it has never had any.", attributes{
			"state":   text("`running`, `ready` or `failed`."),
			"step":    text("The step that is running or has failed."),
			"message": text("Progress, or the cause of a failure."),
		}),
		"usage": object("What it has used since it was created.", attributes{
			"run_seconds":  number("The time for which it has run."),
			"vcpu_seconds": number("That time, times its virtual CPUs."),
			"gib_seconds":  number("That time, times its memory in GiB."),
			"cost":         number("At the operator's rates, in the operator's currency."),
			"stored_bytes": whole("What its disk and saved memory take now, shared data included."),
		}),
	})
}

// sandboxSettings stay out of lists, which would copy every sandbox's environment into one state.
func sandboxSettings() attributes {
	settings := merged(startup(), attributes{
		"template":         text("Its template, as it was given. Null in a fork."),
		"from_snapshot":    text("The snapshot that it was forked from, as it was given."),
		"env":              textMap("Its environment variables."),
		"secrets":          textMap("Maps a variable to the secret that it stands in for, as that was given."),
		"egress_policies":  texts("Its egress policies, as they were given."),
		"egress":           object("Its own rules.", rules()),
		"log_files":        texts("The files whose new lines go to the audit trail."),
		"persistent_paths": texts("The directories that a move to another template version keeps."),
		"max_cost":         number("As in the resource, or 0 if unset."),
	})
	for _, control := range []string{
		"pause_after_seconds", "pause_when_idle_seconds", "delete_after_paused_seconds", "max_run_seconds",
		"checkpoint_every_seconds", "checkpoint_keep", "disk_mib_per_second", "network_mib_per_second",
		"max_connections", "max_requests_per_second", "setup_version",
	} {
		settings[control] = whole("As in the resource, or 0 if unset.")
	}
	return settings
}
