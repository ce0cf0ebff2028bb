// Package provider is the Terraform provider for Ingle.
package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/connection"
	"github.com/ingle-sh/ingle/provider/internal/egress"
	"github.com/ingle-sh/ingle/provider/internal/sandbox"
	"github.com/ingle-sh/ingle/provider/internal/secret"
	"github.com/ingle-sh/ingle/provider/internal/snapshot"
	"github.com/ingle-sh/ingle/provider/internal/standing"
	"github.com/ingle-sh/ingle/provider/internal/template"
)

// Address is the provider's source address.
const Address = "terraform.local/ingle/ingle"

type ingle struct {
	version string
}

type arguments struct {
	Endpoint types.String `tfsdk:"endpoint"`
	APIKey   types.String `tfsdk:"api_key"`
	CAFile   types.String `tfsdk:"ca_file"`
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
		MarkdownDescription: "Manages the sandboxes, snapshots, templates, secrets and egress policies of an Ingle appliance.",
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
		},
	}
}

// Configure opens no connection: the same run may be creating the host.
func (p *ingle) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	if !req.Config.Raw.IsFullyKnown() {
		if req.ClientCapabilities.DeferralAllowed {
			resp.Deferred = &provider.Deferred{Reason: provider.DeferredReasonProviderConfigUnknown}
		}
		resp.ResourceData = connection.Unknown()
		return
	}
	var args arguments
	if resp.Diagnostics.Append(req.Config.Get(ctx, &args)...); resp.Diagnostics.HasError() {
		return
	}

	env := client.ConfigFromEnv()
	conn, err := connection.New(client.Config{
		Endpoint:  unlessNull(args.Endpoint, env.Endpoint),
		APIKey:    unlessNull(args.APIKey, env.APIKey),
		CAFile:    unlessNull(args.CAFile, env.CAFile),
		UserAgent: fmt.Sprintf("terraform-provider-ingle/%s Terraform/%s", p.version, req.TerraformVersion),
	})
	if err != nil {
		resp.Diagnostics.AddError("Invalid Ingle provider configuration", fmt.Sprintf(
			"%s.\n\nThe provider's arguments endpoint, api_key and ca_file default to %s, %s and %s.",
			err, client.EnvEndpoint, client.EnvAPIKey, client.EnvCAFile))
		return
	}
	resp.ResourceData = conn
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
		egress.New, sandbox.New, secret.New, snapshot.New, standing.NewCeiling, standing.NewDefault, template.New,
	}
}

func (*ingle) DataSources(context.Context) []func() datasource.DataSource { return nil }
