package check

import (
	"context"
	"fmt"
	"math"

	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Port checks a TCP port in a sandbox.
func Port() []validator.Int64 {
	return append(Between(1, math.MaxUint16), notTheAgents{"must not be the guest agent's port"})
}

type notTheAgents struct{ Must }

func (notTheAgents) ValidateInt64(_ context.Context, req validator.Int64Request, resp *validator.Int64Response) {
	if req.ConfigValue.ValueInt64() == api.AgentPort {
		resp.Diagnostics.AddAttributeError(req.Path, summary, fmt.Sprintf("Port %d is the guest agent's; serve on another.", api.AgentPort))
	}
}
