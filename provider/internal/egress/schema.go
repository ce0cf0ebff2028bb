package egress

import (
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/rule"
)

func kind() lifecycle.Kind {
	return lifecycle.Kind{
		Type:        "ingle_egress_policy",
		Noun:        "egress policy",
		Description: "A named set of rules that say what a sandbox or a template's build may reach.",
		Attributes:  rule.Attributes(),
	}
}
