// Package token is the ephemeral resources ingle_sandbox_token and ingle_preview_token.
package token

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/connection"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// Private data holds these only for a token that Close is to revoke.
const (
	sandboxKey = "sandbox_id"
	tokenKey   = "token_id"
)

// common holds the attributes that both kinds of token have.
type common struct {
	Sandbox          types.String `tfsdk:"sandbox"`
	ExpiresInSeconds types.Int64  `tfsdk:"expires_in_seconds"`
	RevokeOnClose    types.Bool   `tfsdk:"revoke_on_close"`
	ID               types.String `tfsdk:"id"`
	Token            types.String `tfsdk:"token"`
	ExpiresAt        types.String `tfsdk:"expires_at"`
	SandboxID        types.String `tfsdk:"sandbox_id"`
}

// withCommon returns a schema of common's attributes and more. use says where the token goes.
func withCommon(description, use string, more map[string]schema.Attribute) schema.Schema {
	attributes := map[string]schema.Attribute{
		"sandbox": schema.StringAttribute{Required: true, MarkdownDescription: "The sandbox's name or ID.", Validators: check.NotEmpty()},
		"expires_in_seconds": schema.Int64Attribute{
			Optional:            true,
			MarkdownDescription: fmt.Sprintf("How long the token lasts, from 1 to %d. Defaults to %d.", api.MaxTokenSeconds, api.DefaultTokenSeconds),
			Validators:          check.Between(1, api.MaxTokenSeconds),
		},
		"revoke_on_close": schema.BoolAttribute{
			Optional: true,
			MarkdownDescription: "Revokes the token once Terraform has finished with it. " +
				"Defaults to false, so that a token given to a write-only argument still works after the apply.",
		},
		"id":         schema.StringAttribute{Computed: true, MarkdownDescription: "The token's ID, by which the API revokes it."},
		"token":      schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "The token. " + use},
		"expires_at": schema.StringAttribute{Computed: true, MarkdownDescription: "When it ends, in RFC 3339."},
		"sandbox_id": schema.StringAttribute{Computed: true, MarkdownDescription: "The sandbox's ID."},
	}
	maps.Copy(attributes, more)
	return schema.Schema{MarkdownDescription: description + " It reaches no state or plan file.", Attributes: attributes}
}

func (m *common) request() api.TokenRequest {
	return api.TokenRequest{ExpiresInSeconds: int(m.ExpiresInSeconds.ValueInt64())}
}

// postpone leaves the token unknown, for a provider whose configuration is.
func (m *common) postpone(diags *diag.Diagnostics) {
	unknown := types.StringUnknown()
	m.ID, m.Token, m.ExpiresAt, m.SandboxID = unknown, unknown, unknown, unknown
	diags.AddWarning("No token until apply", "The provider's configuration is not known until apply, so neither is the token. "+
		"OpenTofu needs this block to have a depends_on that names the resource which the configuration comes from.")
}

// accept takes in a new token, and leaves Close what it needs.
func (m *common) accept(ctx context.Context, made *api.Token, resp *ephemeral.OpenResponse) {
	m.ID, m.Token, m.SandboxID = types.StringValue(made.ID), types.StringValue(string(made.Token)), types.StringValue(made.SandboxID)
	m.ExpiresAt = types.StringValue(made.ExpiresAt.UTC().Format(time.RFC3339))
	if m.RevokeOnClose.ValueBool() {
		lifecycle.Remember(ctx, resp.Private, sandboxKey, made.SandboxID, &resp.Diagnostics)
		lifecycle.Remember(ctx, resp.Private, tokenKey, made.ID, &resp.Diagnostics)
	}
}

// issuer is what both ephemeral resources embed.
type issuer struct {
	connection *connection.Connection
}

func (i *issuer) Configure(_ context.Context, req ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse) {
	i.connection, _ = req.ProviderData.(*connection.Connection)
}

type revoker func(ctx context.Context, c *client.Client, sandbox, id string) error

// end revokes a token if its configuration asked for that.
func (i *issuer) end(ctx context.Context, private lifecycle.Private, diags *diag.Diagnostics, revoke revoker) {
	sandbox := lifecycle.Recall[string](ctx, private, sandboxKey, diags)
	id := lifecycle.Recall[string](ctx, private, tokenKey, diags)
	if id == "" {
		return
	}
	call := connection.Call{Summary: fmt.Sprintf("Cannot revoke token %s, which lasts until it expires", id)}
	i.connection.Do(ctx, call, diags, func(ctx context.Context, c *client.Client, _ string) error {
		// A sandbox or a preview that the run has deleted took its tokens along.
		if err := revoke(ctx, c, sandbox, id); !api.HasCode(err, api.CodeNotFound) {
			return err
		}
		return nil
	})
}
