package template

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/resourcevalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
)

// ConfigValidators demands exactly one source.
func (*templateResource) ConfigValidators(context.Context) []resource.ConfigValidator {
	return []resource.ConfigValidator{resourcevalidator.ExactlyOneOf(
		path.MatchRoot("from_template"), path.MatchRoot("from_image"), path.MatchRoot("from_archive"),
	)}
}

// oneAction demands that a step sets exactly one attribute. An unknown one may
// yet turn out to be null, so it counts as whichever lets the step pass.
type oneAction struct{}

func (oneAction) Description(context.Context) string {
	return "must set exactly one of run, env, workdir and user"
}

func (v oneAction) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (v oneAction) ValidateObject(ctx context.Context, req validator.ObjectRequest, resp *validator.ObjectResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	set, unknown := 0, 0
	for _, value := range req.ConfigValue.Attributes() {
		if value.IsUnknown() {
			unknown++
		} else if !value.IsNull() {
			set++
		}
	}
	if set > 1 || set+unknown == 0 {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid Attribute Combination",
			fmt.Sprintf("%s %s, and sets %d. Give each its own step.", req.Path, v.Description(ctx), set))
	}
}
