package snapshot

import (
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/boolplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"

	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/owner"
)

func kind() lifecycle.Kind {
	return lifecycle.Kind{
		Type:        "ingle_snapshot",
		Noun:        "snapshot",
		Scope:       lifecycle.Owned,
		Description: "A sandbox's memory and disk from one instant. It outlives its sandbox, and other sandboxes can be forked from it.",
		Attributes: owner.With(map[string]schema.Attribute{
			"sandbox": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "The name or ID of the sandbox to snapshot. It is needed to create the snapshot, and can be removed afterwards. " +
					"A change to another existing sandbox replaces the snapshot, unless its own sandbox is gone.",
				Validators: check.NotEmpty(),
			},
			"has_memory": schema.BoolAttribute{
				Computed:            true,
				MarkdownDescription: "False for a snapshot of a stopped sandbox, whose forks boot from the disk.",
				PlanModifiers:       []planmodifier.Bool{boolplanmodifier.UseStateForUnknown()},
			},
			"sandbox_id":       lifecycle.Fixed("The ID of the sandbox that the snapshot was taken of."),
			"template_id":      lifecycle.Fixed("The ID of that sandbox's template."),
			"created_at":       lifecycle.Fixed("When the snapshot was taken, in RFC 3339."),
			"template_version": fixedNumber("The version of that template."),
			"vcpu":             fixedNumber("The virtual CPUs that a fork starts with."),
			"memory_mib":       fixedNumber("The memory that a fork starts with, in MiB."),
			"disk_mib":         fixedNumber("The disk space that a fork starts with, in MiB."),
		}),
		// A create may have to copy a whole disk.
		CreateTimeout: 30 * time.Minute,
	}
}

func fixedNumber(description string) schema.Attribute {
	return schema.Int64Attribute{
		Computed: true, MarkdownDescription: description,
		PlanModifiers: []planmodifier.Int64{int64planmodifier.UseStateForUnknown()},
	}
}
