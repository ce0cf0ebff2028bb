package apikey

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"

	"github.com/ingle-sh/ingle/appliance/api"
)

type randomKey struct{}

// NewRandom returns ingle_random_key.
func NewRandom() ephemeral.EphemeralResource { return randomKey{} }

func (randomKey) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "ingle_random_key"
}

func (randomKey) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A random API key, made without the appliance. It opens nothing until an `ingle_api_key` registers it, and reaches no state or plan file.",
		Attributes: map[string]schema.Attribute{
			"key": schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "The key, for `key_wo` and other write-only arguments."},
		},
	}
}

func (randomKey) Open(ctx context.Context, _ ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	resp.Diagnostics.Append(resp.Result.Set(ctx, struct {
		Key string `tfsdk:"key"`
	}{string(api.NewKey())})...)
}
