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
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/actions"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/connection"
	"github.com/ingle-sh/ingle/provider/internal/egress"
	"github.com/ingle-sh/ingle/provider/internal/lookup"
	"github.com/ingle-sh/ingle/provider/internal/preview"
	"github.com/ingle-sh/ingle/provider/internal/query"
	"github.com/ingle-sh/ingle/provider/internal/sandbox"
	"github.com/ingle-sh/ingle/provider/internal/secret"
	"github.com/ingle-sh/ingle/provider/internal/snapshot"
	"github.com/ingle-sh/ingle/provider/internal/standing"
	"github.com/ingle-sh/ingle/provider/internal/template"
	"github.com/ingle-sh/ingle/provider/internal/token"
)

// Address is the provider's source address.
const Address = "terraform.local/ingle/ingle"

const defaultBootTimeout = "10m"

var (
	_ provider.ProviderWithActions            = (*ingle)(nil)
	_ provider.ProviderWithEphemeralResources = (*ingle)(nil)
	_ provider.ProviderWithListResources      = (*ingle)(nil)
)

type ingle struct {
	version string
}

type arguments struct {
	Endpoint     types.String `tfsdk:"endpoint"`
	APIKey       types.String `tfsdk:"api_key"`
	CAFile       types.String `tfsdk:"ca_file"`
	CACert       types.String `tfsdk:"ca_cert"`
	Installation types.String `tfsdk:"installation_id"`
	BootTimeout  types.String `tfsdk:"boot_timeout"`
	ReadsWait    types.Bool   `tfsdk:"reads_wait_for_boot"`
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
		MarkdownDescription: "Manages the sandboxes, snapshots, previews, templates, secrets and egress policies of an Ingle appliance.",
		Attributes: map[string]schema.Attribute{
			"endpoint": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "The appliance's URL, such as `https://ingle.example.com:7070`. " +
					"Plain HTTP is accepted for loopback only. Defaults to `" + client.EnvEndpoint + "`.",
			},
			"api_key": schema.StringAttribute{
				Optional:            true,
				Sensitive:           true,
				MarkdownDescription: "An API key of the appliance. Defaults to `" + client.EnvAPIKey + "`.",
			},
			"ca_file": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "The path of a PEM file with the certificates to trust in place of the system's. " +
					"Defaults to `" + client.EnvCAFile + "`.",
			},
			"ca_cert": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "The same certificates as PEM text, in place of `ca_file` and its default.",
			},
			"installation_id": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "The only installation that may answer, as `ingle_host_capacity` or `/health` gives it. Unset accepts any.",
				Validators:          check.NotEmpty(),
			},
			"boot_timeout": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "How long an apply waits for a host that has not answered yet, such as `90s` or `0s`. " +
					"It does not count towards any of the `timeouts`. Defaults to `" + defaultBootTimeout + "`.",
			},
			"reads_wait_for_boot": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "Makes data sources and ephemeral resources wait for the host too. " +
					"They cannot tell an apply from a plan, so set this to `terraform.applying`.",
			},
		},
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
	env := client.ConfigFromEnv()
	if !args.CACert.IsNull() {
		env.CAFile = ""
	}
	conn, err := connection.New(connection.Config{
		Config: client.Config{
			Endpoint:  unlessNull(args.Endpoint, env.Endpoint),
			APIKey:    unlessNull(args.APIKey, env.APIKey),
			CAFile:    unlessNull(args.CAFile, env.CAFile),
			CACert:    args.CACert.ValueString(),
			UserAgent: fmt.Sprintf("terraform-provider-ingle/%s Terraform/%s", p.version, req.TerraformVersion),
		},
		Installation: args.Installation.ValueString(),
		BootTimeout:  bootTimeout,
		ReadsWait:    args.ReadsWait.ValueBool(),
	})
	if err != nil {
		resp.Diagnostics.AddError("Invalid Ingle provider configuration", fmt.Sprintf(
			"%s.\n\nThe provider's arguments endpoint, api_key and ca_file default to %s, %s and %s.",
			err, client.EnvEndpoint, client.EnvAPIKey, client.EnvCAFile))
		return
	}
	share(conn, resp)
}

func share(conn *connection.Connection, resp *provider.ConfigureResponse) {
	resp.ResourceData, resp.DataSourceData, resp.EphemeralResourceData, resp.ActionData, resp.ListResourceData = conn, conn, conn, conn, conn
}

// unlessNull lets an empty argument stand, so that an expression that went
// wrong does not select whichever appliance the environment names.
func unlessNull(argument types.String, fallback string) string {
	if argument.IsNull() {
		return fallback
	}
	return argument.ValueString()
}

func (*ingle) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		egress.New, preview.New, sandbox.New, secret.New, snapshot.New, standing.NewCeiling, standing.NewDefault, template.New,
	}
}

func (*ingle) DataSources(context.Context) []func() datasource.DataSource { return lookup.All() }

func (*ingle) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{token.NewPreview, token.NewSandbox}
}

func (*ingle) ListResources(context.Context) []func() list.ListResource { return query.All() }

func (*ingle) Actions(context.Context) []func() action.Action { return actions.All() }
