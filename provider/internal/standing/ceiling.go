package standing

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/rule"
)

var _ resource.ResourceWithModifyPlan = (*ceiling)(nil)

type ceiling struct {
	lifecycle.Resource[model]
}

// NewCeiling returns the ingle_egress_ceiling resource.
func NewCeiling() resource.Resource {
	attributes := rule.Attributes()
	attributes["allow"] = rule.Required("The most that may be reached. It must not be empty.", allowsSomething{"must not be empty"})
	kind := lifecycle.Kind{
		Type:        "ingle_egress_ceiling",
		Noun:        "egress ceiling",
		Scope:       lifecycle.Global,
		SingletonID: "ceiling",
		Description: "The most that any sandbox or build on the appliance may reach, whatever its own rules say. It allows nothing by itself.",
		Attributes:  attributes,
	}
	return &ceiling{lifecycle.Resource[model]{Kind: kind, Remote: remote{id: kind.SingletonID, get: getCeiling, set: setCeiling}}}
}

// ModifyPlan warns of a destroy, which here grants rather than takes away.
func (*ceiling) ModifyPlan(_ context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		resp.Diagnostics.AddWarning("Removing the egress ceiling widens egress",
			"This plan destroys the ceiling. Every sandbox and build can then reach all that its own rules allow. "+
				"To stop managing the ceiling and keep it, use a removed block with destroy = false; to rename the resource, use a moved block.")
	}
}

func getCeiling(ctx context.Context, c *client.Client) (*api.EgressRules, bool, error) {
	present, err := c.GetEgressCeiling(ctx)
	if err != nil {
		return nil, false, err
	}
	return &present.EgressRules, present.Pinned, nil
}

func setCeiling(ctx context.Context, c *client.Client, rules api.EgressRules) error {
	_, err := c.SetEgressCeiling(ctx, rules)
	return err
}

// allowsSomething refuses an empty list, which the API would take for "no
// ceiling". Terraform validates an unknown one again once it is known.
type allowsSomething struct{ check.Must }

func (allowsSomething) ValidateList(_ context.Context, req validator.ListRequest, resp *validator.ListResponse) {
	if list := req.ConfigValue; !list.IsNull() && !list.IsUnknown() && len(list.Elements()) == 0 {
		resp.Diagnostics.AddAttributeError(req.Path, "A ceiling needs at least one allow rule",
			`allow is empty, and with no rules there would be no ceiling. To remove the ceiling, remove the resource. `+
				`To limit only by deny, allow { host = "*", any_port = true } and { cidr = "0.0.0.0/0", any_port = true }.`)
	}
}
