package check

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Script checks text that a shell or an interpreter will run, which may not be empty.
func Script() []validator.String { return append(NotEmpty(), script{"must be a script in UTF-8"}) }

type script struct{ Must }

func (script) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if err := api.CheckScript(req.Path.String(), req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, summary, err.Error())
	}
}
