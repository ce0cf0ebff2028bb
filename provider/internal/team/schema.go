package team

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

// QuotaParts describes what each part of a quota counts.
func QuotaParts() map[string]string {
	return map[string]string{
		"sandboxes":         "Sandboxes in any state.",
		"disk_mib":          "Their disks, in MiB.",
		"running_sandboxes": "Sandboxes that run or are about to.",
		"vcpu":              "The virtual CPUs of the running sandboxes.",
		"memory_mib":        "The memory of the running sandboxes, in MiB.",
		"snapshots":         "Snapshots and checkpoints.",
		"templates":         "Templates, with those that are kept for sandboxes from an image.",
	}
}

func kind() lifecycle.Kind {
	limits := map[string]schema.Attribute{}
	for name, description := range QuotaParts() {
		// The API takes 0 for no limit, which is not what it says.
		limits[name] = schema.Int64Attribute{Optional: true, MarkdownDescription: description, Validators: []validator.Int64{int64validator.AtLeast(1)}}
	}
	return lifecycle.Kind{
		Type:        "ingle_team",
		Noun:        "team",
		Scope:       lifecycle.Global,
		Description: "A team, whose objects no other team can see, and its quota. Only an operator can change one.",
		Attributes: map[string]schema.Attribute{
			"name": schema.StringAttribute{
				Required: true,
				MarkdownDescription: fmt.Sprintf("The team's name, unique in the installation: at most %d letters, digits, `.`, `_` and `-`, "+
					"starting with a letter or digit. Changes in place.", api.MaxNameLength),
				Validators: check.Name(),
			},
			"quota": zero.Object(schema.SingleNestedAttribute{
				MarkdownDescription: "The most that the team may have. Each part is at least 1; leave it out for no limit.",
				Attributes:          limits,
			}),
		},
	}
}
