package lookup

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func template() datasource.DataSource {
	return one("ingle_template", "template", "One template, the team's or built in, with its versions and defaults. Reading it starts no build.",
		templateResults(), (*client.Client).GetTemplate)
}

type templateFilter struct {
	Builtin *bool `tfsdk:"builtin"`
}

func templates() datasource.DataSource {
	return &source[templateFilter]{
		typeName: "ingle_templates", noun: "the templates", description: "The team's templates and the built-in ones.",
		arguments: attributes{"builtin": schema.BoolAttribute{
			Optional: true, MarkdownDescription: "True selects only the built-in templates, and false only the team's.",
		}},
		results: attributes{"templates": objects("All that match, by name.", templateResults())},
		fetch: func(ctx context.Context, c *client.Client, _ string, args templateFilter) (any, error) {
			found, err := c.ListTemplates(ctx)
			found = slices.DeleteFunc(found, func(t api.Template) bool { return args.Builtin != nil && t.Builtin != *args.Builtin })
			return map[string]any{"templates": found}, err
		},
	}
}

func templateResults() attributes {
	return merged(named(), attributes{
		"builtin":       flag("Whether it comes with the appliance."),
		"automatic":     flag("Whether the appliance made it for sandboxes from an image, and removes it once it is unused."),
		"description":   text("What a built-in template holds."),
		"from_template": text("The template that it is built on, as that was given."),
		"from_image":    text("The image that it is built on."),
		"state":         text("`ready` once any build has succeeded. A built-in template is `pending` until its first use."),
		"version":       whole("The newest good build, which new sandboxes get, or 0 if there is none."),
		"versions":      listOf(types.Int64Type, "The versions that a sandbox can still be given, oldest first."),
		"warm_pool":     whole("How many guests each host keeps restored for new sandboxes."),
		"storage":       storage("`version`"),
		"defaults": object("What `version` gives its sandboxes, with what it inherits filled in.", merged(size(), startup(), attributes{
			"env":              textMap("Environment variables."),
			"user":             text("The user that commands run as."),
			"working_dir":      text("The directory that commands run in."),
			"persistent_paths": texts("The directories that a move to another version keeps."),
		})),
		"latest_build": object("The latest attempt at a version.", attributes{
			"version":        whole("The version that it makes."),
			"state":          text("`building`, `ready`, `failed` or `cancelled`."),
			"status_message": text("Progress, or the cause of a failure."),
			"cached_steps":   whole("How many leading steps were reused."),
			"started_at":     text("When it started, in RFC 3339."),
			"finished_at":    text("When it ended, in RFC 3339."),
		}),
	})
}
