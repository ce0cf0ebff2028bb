package grant

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/principal"
)

func kind() lifecycle.Kind {
	object := func(noun string, more ...validator.String) schema.Attribute {
		return schema.StringAttribute{
			Optional:            true,
			MarkdownDescription: fmt.Sprintf("The name or ID of the %s that is granted. Set exactly one of `sandbox`, `snapshot` and `secret`.", noun),
			Validators:          append(check.NotEmpty(), more...),
		}
	}
	return lifecycle.Kind{
		Type:        "ingle_grant",
		Noun:        "grant",
		Scope:       lifecycle.Owned,
		Description: "Lets a principal use one sandbox, snapshot or secret that is not its own.",
		PlaceID:     "The grant's ID. An import also takes `PRINCIPAL/KIND/OBJECT`, such as `ada/secret/github`.",
		Attributes: principal.With("grant", map[string]schema.Attribute{
			"sandbox":   object("sandbox", stringvalidator.ExactlyOneOf(path.MatchRoot("snapshot"), path.MatchRoot("secret"))),
			"snapshot":  object("snapshot"),
			"secret":    object("secret"),
			"object_id": lifecycle.Fixed("The ID of the sandbox, snapshot or secret."),
		}),
	}
}
