package convert

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
)

// Known reports whether no part of a value waits for the apply.
func Known(ctx context.Context, value attr.Value) bool {
	raw, err := value.ToTerraformValue(ctx)
	return err == nil && raw.IsFullyKnown()
}
