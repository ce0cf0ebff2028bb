package standing

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/rule"
)

// NewDefault returns the ingle_default_egress_policy resource.
func NewDefault() resource.Resource {
	kind := lifecycle.Kind{
		Type:        "ingle_default_egress_policy",
		Noun:        "default egress policy",
		SingletonID: "default",
		Description: "The team's rules for a sandbox that has no egress policy and no `allow` rule of its own.",
		Attributes:  rule.Attributes(),
	}
	return &lifecycle.Resource[model]{Kind: kind, Remote: remote{id: kind.SingletonID, get: getDefault, set: setDefault}}
}

func getDefault(ctx context.Context, c *client.Client) (*api.EgressRules, bool, error) {
	rules, err := c.GetDefaultEgress(ctx)
	return rules, false, err
}

func setDefault(ctx context.Context, c *client.Client, rules api.EgressRules) error {
	_, err := c.SetDefaultEgress(ctx, rules)
	return err
}
