// Package token is the ingle_sandbox_token ephemeral resource.
package token

import (
	"context"
	"fmt"
	"time"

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

var (
	_ ephemeral.EphemeralResourceWithConfigure = (*token)(nil)
	_ ephemeral.EphemeralResourceWithClose     = (*token)(nil)
)

type token struct {
	connection *connection.Connection
}

type model struct {
	Sandbox          types.String `tfsdk:"sandbox"`
	ExpiresInSeconds types.Int64  `tfsdk:"expires_in_seconds"`
	RevokeOnClose    types.Bool   `tfsdk:"revoke_on_close"`
	ID               types.String `tfsdk:"id"`
	Token            types.String `tfsdk:"token"`
	ExpiresAt        types.String `tfsdk:"expires_at"`
	SandboxID        types.String `tfsdk:"sandbox_id"`
	Endpoint         types.String `tfsdk:"endpoint"`
}

// New returns the ephemeral resource.
func New() ephemeral.EphemeralResource { return &token{} }

func (*token) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "ingle_sandbox_token"
}

func (*token) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A short-lived token that stands in for an API key on one sandbox. It reaches no state or plan file.",
		Attributes: map[string]schema.Attribute{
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
			"token":      schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "The token. It goes wherever an API key would."},
			"expires_at": schema.StringAttribute{Computed: true, MarkdownDescription: "When it ends, in RFC 3339."},
			"sandbox_id": schema.StringAttribute{Computed: true, MarkdownDescription: "The sandbox's ID."},
			"endpoint":   schema.StringAttribute{Computed: true, MarkdownDescription: "The provider's endpoint, at which to use it."},
		},
	}
}

func (t *token) Configure(_ context.Context, req ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse) {
	t.connection, _ = req.ProviderData.(*connection.Connection)
}

func (t *token) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if !t.connection.Known() {
		unknown := types.StringUnknown()
		m.ID, m.Token, m.ExpiresAt, m.SandboxID, m.Endpoint = unknown, unknown, unknown, unknown, unknown
		resp.Diagnostics.AddWarning("No token until apply", "The provider's configuration is not known until apply, so neither is the token. "+
			"OpenTofu needs this block to have a depends_on that names the resource which the configuration comes from.")
		resp.Diagnostics.Append(resp.Result.Set(ctx, &m)...)
		return
	}
	call := connection.Call{Summary: fmt.Sprintf("Cannot make a token for sandbox %s", m.Sandbox)}
	t.connection.Do(ctx, call, &resp.Diagnostics, func(ctx context.Context, c *client.Client, _ string) error {
		made, err := c.CreateToken(ctx, m.Sandbox.ValueString(), api.TokenRequest{ExpiresInSeconds: int(m.ExpiresInSeconds.ValueInt64())})
		if api.HasCode(err, api.CodeNotFound) {
			return fmt.Errorf("%w; a plan makes a token too, so if this configuration creates the sandbox, refer to that resource's id", err)
		} else if err != nil {
			return err
		}
		m.ID, m.Token = types.StringValue(made.ID), types.StringValue(string(made.Token))
		m.SandboxID, m.Endpoint = types.StringValue(made.SandboxID), types.StringValue(t.connection.Endpoint())
		m.ExpiresAt = types.StringValue(made.ExpiresAt.UTC().Format(time.RFC3339))
		resp.Diagnostics.Append(resp.Result.Set(ctx, &m)...)
		if m.RevokeOnClose.ValueBool() {
			lifecycle.Remember(ctx, resp.Private, sandboxKey, made.SandboxID, &resp.Diagnostics)
			lifecycle.Remember(ctx, resp.Private, tokenKey, made.ID, &resp.Diagnostics)
		}
		return nil
	})
}

func (t *token) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	sandbox := lifecycle.Recall[string](ctx, req.Private, sandboxKey, &resp.Diagnostics)
	id := lifecycle.Recall[string](ctx, req.Private, tokenKey, &resp.Diagnostics)
	if id == "" {
		return
	}
	call := connection.Call{Summary: fmt.Sprintf("Cannot revoke token %s, which lasts until it expires", id)}
	t.connection.Do(ctx, call, &resp.Diagnostics, func(ctx context.Context, c *client.Client, _ string) error {
		// A sandbox that the run has deleted took its tokens along.
		if err := c.RevokeToken(ctx, sandbox, id); !api.HasCode(err, api.CodeNotFound) {
			return err
		}
		return nil
	})
}
