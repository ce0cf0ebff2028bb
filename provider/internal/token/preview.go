package token

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/connection"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// portKey is where private data keeps the preview's port.
const portKey = "port"

var (
	_ ephemeral.EphemeralResourceWithConfigure = (*previewToken)(nil)
	_ ephemeral.EphemeralResourceWithClose     = (*previewToken)(nil)
)

type previewToken struct{ issuer }

type previewModel struct {
	common
	Port types.Int64  `tfsdk:"port"`
	URL  types.String `tfsdk:"url"`
}

// NewPreview returns ingle_preview_token.
func NewPreview() ephemeral.EphemeralResource { return &previewToken{} }

func (*previewToken) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "ingle_preview_token"
}

func (*previewToken) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = withCommon("A short-lived token that opens one private preview, and nothing else.",
		"A program sends it in the header `"+api.HeaderPreviewToken+"`.",
		map[string]schema.Attribute{
			"port": schema.Int64Attribute{Required: true, MarkdownDescription: "The port that has the preview.", Validators: check.Port()},
			"url":  schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "The preview's URL with the token in it, for a browser."},
		})
}

func (t *previewToken) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var m previewModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if !t.connection.Known() {
		m.postpone(&resp.Diagnostics)
		m.URL = types.StringUnknown()
		resp.Diagnostics.Append(resp.Result.Set(ctx, &m)...)
		return
	}
	call := connection.Call{Summary: fmt.Sprintf("Cannot make a token for port %s of sandbox %s", m.Port, m.Sandbox)}
	t.connection.Do(ctx, call, &resp.Diagnostics, func(ctx context.Context, c *client.Client, _ string) error {
		// Close needs the sandbox's ID, as the run may rename it.
		preview, err := c.GetPreview(ctx, m.Sandbox.ValueString(), int(m.Port.ValueInt64()))
		if api.HasCode(err, api.CodeNotFound) {
			return fmt.Errorf("%w; a plan makes a token too, so if this configuration creates the preview, refer to that resource's sandbox_id", err)
		} else if err != nil {
			return err
		}
		made, err := c.CreatePreviewToken(ctx, preview.SandboxID, preview.Port, m.request())
		if err != nil {
			return err
		}
		m.accept(ctx, &api.Token{ID: made.ID, SandboxID: preview.SandboxID, Token: made.Token, ExpiresAt: made.ExpiresAt}, resp)
		m.URL = types.StringValue(string(made.URL))
		lifecycle.Remember(ctx, resp.Private, portKey, m.Port.ValueInt64(), &resp.Diagnostics)
		resp.Diagnostics.Append(resp.Result.Set(ctx, &m)...)
		return nil
	})
}

func (t *previewToken) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	port := lifecycle.Recall[int64](ctx, req.Private, portKey, &resp.Diagnostics)
	t.end(ctx, req.Private, &resp.Diagnostics, func(ctx context.Context, c *client.Client, sandbox, id string) error {
		return c.RevokePreviewToken(ctx, sandbox, int(port), id)
	})
}
