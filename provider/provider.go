// Package provider is the Terraform provider for Ingle.
package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/actions"
	"github.com/ingle-sh/ingle/provider/internal/apikey"
	"github.com/ingle-sh/ingle/provider/internal/connection"
	"github.com/ingle-sh/ingle/provider/internal/egress"
	"github.com/ingle-sh/ingle/provider/internal/grant"
	"github.com/ingle-sh/ingle/provider/internal/lookup"
	"github.com/ingle-sh/ingle/provider/internal/preview"
	"github.com/ingle-sh/ingle/provider/internal/principal"
	"github.com/ingle-sh/ingle/provider/internal/query"
	"github.com/ingle-sh/ingle/provider/internal/sandbox"
	"github.com/ingle-sh/ingle/provider/internal/secret"
	"github.com/ingle-sh/ingle/provider/internal/snapshot"
	"github.com/ingle-sh/ingle/provider/internal/standing"
	"github.com/ingle-sh/ingle/provider/internal/team"
	"github.com/ingle-sh/ingle/provider/internal/template"
	"github.com/ingle-sh/ingle/provider/internal/token"
	"github.com/ingle-sh/ingle/provider/internal/trust"
)

// Address is the provider's source address.
const Address = "terraform.local/ingle/ingle"

var (
	_ provider.ProviderWithActions            = (*ingle)(nil)
	_ provider.ProviderWithEphemeralResources = (*ingle)(nil)
	_ provider.ProviderWithListResources      = (*ingle)(nil)
)

type ingle struct {
	version string
}

// New returns a constructor of the provider.
func New(version string) func() provider.Provider {
	return func() provider.Provider { return &ingle{version: version} }
}

func (p *ingle) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "ingle"
	resp.Version = p.version
}

func (*ingle) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Manages the sandboxes, snapshots, previews, templates, secrets, egress policies, teams and keys of an Ingle appliance.",
		Attributes:          argumentSchema(),
	}
}

// Configure opens no connection: the same run may be creating the host.
func (p *ingle) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	if !req.Config.Raw.IsFullyKnown() {
		if req.ClientCapabilities.DeferralAllowed {
			resp.Deferred = &provider.Deferred{Reason: provider.DeferredReasonProviderConfigUnknown}
		}
		share(connection.Unknown(), resp)
		return
	}
	var args arguments
	if resp.Diagnostics.Append(req.Config.Get(ctx, &args)...); resp.Diagnostics.HasError() {
		return
	}

	bootTimeout, err := time.ParseDuration(unlessNull(args.BootTimeout, defaultBootTimeout))
	if err != nil || bootTimeout < 0 {
		resp.Diagnostics.AddAttributeError(path.Root("boot_timeout"), "Invalid Ingle provider configuration",
			fmt.Sprintf(`boot_timeout is %s; give a length of time such as "90s" or "15m".`, args.BootTimeout))
		return
	}
	config := args.over(client.ConfigFromEnv())
	config.UserAgent = fmt.Sprintf("terraform-provider-ingle/%s Terraform/%s", p.version, req.TerraformVersion)
	conn, err := connection.New(connection.Config{
		Config:       config,
		Installation: args.Installation.ValueString(),
		BootTimeout:  bootTimeout,
		ReadsWait:    args.ReadsWait.ValueBool(),
	})
	if err != nil {
		resp.Diagnostics.AddError("Invalid Ingle provider configuration", fmt.Sprintf(
			"%s.\n\nEach such variable is the default of one of the provider's arguments: %s of endpoint, %s of api_key, and so on.",
			err, client.EnvEndpoint, client.EnvAPIKey))
		return
	}
	share(conn, resp)
}

func share(conn *connection.Connection, resp *provider.ConfigureResponse) {
	resp.ResourceData, resp.DataSourceData, resp.EphemeralResourceData, resp.ActionData, resp.ListResourceData = conn, conn, conn, conn, conn
}

func (*ingle) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		egress.New, preview.New, sandbox.New, secret.New, snapshot.New, standing.NewCeiling, standing.NewDefault, template.New,
		apikey.New, grant.New, principal.New, team.New, trust.New,
	}
}

func (*ingle) DataSources(context.Context) []func() datasource.DataSource { return lookup.All() }

func (*ingle) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{apikey.NewRandom, token.NewPreview, token.NewSandbox}
}

func (*ingle) ListResources(context.Context) []func() list.ListResource { return query.All() }

func (*ingle) Actions(context.Context) []func() action.Action { return actions.All() }
