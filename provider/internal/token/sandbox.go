package token

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/connection"
)

var (
	_ ephemeral.EphemeralResourceWithConfigure = (*sandboxToken)(nil)
	_ ephemeral.EphemeralResourceWithClose     = (*sandboxToken)(nil)
)

type sandboxToken struct{ issuer }

type sandboxModel struct {
	common
	Endpoint types.String `tfsdk:"endpoint"`
}

// NewSandbox returns ingle_sandbox_token.
func NewSandbox() ephemeral.EphemeralResource { return &sandboxToken{} }

func (*sandboxToken) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "ingle_sandbox_token"
}

func (*sandboxToken) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = withCommon("A short-lived token that stands in for an API key on one sandbox.", "It goes wherever an API key would.",
		map[string]schema.Attribute{
			"endpoint": schema.StringAttribute{Computed: true, MarkdownDescription: "The provider's endpoint, at which to use it. Of several, it is the one that answered."},
		})
}

func (t *sandboxToken) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var m sandboxModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if !t.connection.Known() {
		m.postpone(&resp.Diagnostics)
		m.Endpoint = types.StringUnknown()
		resp.Diagnostics.Append(resp.Result.Set(ctx, &m)...)
		return
	}
	call := connection.Call{Summary: fmt.Sprintf("Cannot make a token for sandbox %s", m.Sandbox)}
	t.connection.Do(ctx, call, &resp.Diagnostics, func(ctx context.Context, c *client.Client, _ string) error {
		made, err := c.CreateToken(ctx, m.Sandbox.ValueString(), m.request())
		if api.HasCode(err, api.CodeNotFound) {
			return fmt.Errorf("%w; a plan makes a token too, so if this configuration creates the sandbox, refer to that resource's id", err)
		} else if err != nil {
			return err
		}
		m.accept(ctx, made, resp)
		m.Endpoint = types.StringValue(c.Endpoint())
		resp.Diagnostics.Append(resp.Result.Set(ctx, &m)...)
		return nil
	})
}

func (t *sandboxToken) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	t.end(ctx, req.Private, &resp.Diagnostics, func(ctx context.Context, c *client.Client, sandbox, id string) error {
		return c.RevokeToken(ctx, sandbox, id)
	})
}
