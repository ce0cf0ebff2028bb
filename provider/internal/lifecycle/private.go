package lifecycle

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
)

// Private is the part of a resource's state that only the provider reads.
// It is stored in the clear, like the rest.
type Private interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// Remember keeps a value in private state.
func Remember[T string | int64](ctx context.Context, private Private, key string, value T, diags *diag.Diagnostics) {
	raw, _ := json.Marshal(value) // strings and integers always encode
	diags.Append(private.SetKey(ctx, key, raw)...)
}

// Recall returns what Remember kept, or zero.
func Recall[T string | int64](ctx context.Context, private Private, key string, diags *diag.Diagnostics) T {
	var value T
	raw, problems := private.GetKey(ctx, key)
	diags.Append(problems...)
	if len(raw) == 0 {
		return value
	}
	if err := json.Unmarshal(raw, &value); err != nil {
		diags.AddError("Damaged state", "The resource's private "+key+" cannot be read: "+err.Error())
	}
	return value
}
