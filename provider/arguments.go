package provider

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
)

const defaultBootTimeout = "10m"

type arguments struct {
	Endpoint      types.String `tfsdk:"endpoint"`
	Endpoints     []string     `tfsdk:"endpoints"`
	APIKey        types.String `tfsdk:"api_key"`
	OIDCTrust     types.String `tfsdk:"oidc_trust"`
	OIDCToken     types.String `tfsdk:"oidc_token"`
	OIDCTokenFile types.String `tfsdk:"oidc_token_file"`
	OIDCAudience  types.String `tfsdk:"oidc_audience"`
	Team          types.String `tfsdk:"team"`
	CAFile        types.String `tfsdk:"ca_file"`
	CACert        types.String `tfsdk:"ca_cert"`
	Installation  types.String `tfsdk:"installation_id"`
	BootTimeout   types.String `tfsdk:"boot_timeout"`
	ReadsWait     types.Bool   `tfsdk:"reads_wait_for_boot"`
}

func argumentSchema() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"endpoint": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: "The appliance's URL, such as `https://ingle.example.com:7070`. " +
				"Plain HTTP is accepted for loopback only. Defaults to `" + client.EnvEndpoint + "`, which may hold several with commas between them.",
		},
		"endpoints": schema.ListAttribute{
			Optional:    true,
			ElementType: types.StringType,
			MarkdownDescription: "The URLs of several hosts of one fleet, in place of `endpoint` and its default. " +
				"The provider stays with one, and goes to the next when that fails.",
			Validators: []validator.List{
				listvalidator.SizeAtLeast(1), listvalidator.NoNullValues(), listvalidator.ConflictsWith(path.MatchRoot("endpoint")),
			},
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
		"oidc_trust": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: "The OIDC trust to sign in by, as its ID or `TEAM/NAME`, in place of `api_key` and its default. " +
				"Defaults to `" + client.EnvOIDCTrust + "`.",
		},
		"oidc_token": schema.StringAttribute{
			Optional:  true,
			Sensitive: true,
			MarkdownDescription: "The OIDC token to sign in with. With neither this nor `oidc_token_file`, GitHub Actions is asked for one. " +
				"Defaults to `" + client.EnvOIDCToken + "`.",
			Validators: check.NotEmpty(),
		},
		"oidc_token_file": schema.StringAttribute{
			Optional:            true,
			MarkdownDescription: "The path of a file with that token, which is read at each sign-in. Defaults to `" + client.EnvOIDCTokenFile + "`.",
			Validators:          check.NotEmpty(),
		},
		"oidc_audience": schema.StringAttribute{
			Optional:            true,
			MarkdownDescription: "The audience to ask GitHub Actions for. Defaults to `" + client.EnvOIDCAudience + "`, and then to the first endpoint.",
		},
		"team": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: "The name or ID of the team to act in. Only an operator can name a team that is not their own. " +
				"Defaults to `" + client.EnvTeam + "`, and then to the caller's own.",
			Validators: check.NotEmpty(),
		},
	}
}

// over lays the arguments over the environment. An argument also hides the
// variables of its alternatives.
func (a arguments) over(env client.Config) client.Config {
	if a.Endpoints != nil {
		env.Endpoint = ""
	}
	if !a.CACert.IsNull() {
		env.CAFile = ""
	}
	if !a.APIKey.IsNull() {
		env.OIDCTrust = ""
	}
	if !a.OIDCTrust.IsNull() {
		env.APIKey = ""
	}
	if !a.OIDCToken.IsNull() || !a.OIDCTokenFile.IsNull() {
		env.APIKey, env.OIDCToken, env.OIDCTokenFile = "", "", ""
	}
	return client.Config{
		Endpoint:      unlessNull(a.Endpoint, env.Endpoint),
		Endpoints:     a.Endpoints,
		APIKey:        unlessNull(a.APIKey, env.APIKey),
		OIDCTrust:     unlessNull(a.OIDCTrust, env.OIDCTrust),
		OIDCToken:     unlessNull(a.OIDCToken, env.OIDCToken),
		OIDCTokenFile: unlessNull(a.OIDCTokenFile, env.OIDCTokenFile),
		OIDCAudience:  unlessNull(a.OIDCAudience, env.OIDCAudience),
		Team:          unlessNull(a.Team, env.Team),
		CAFile:        unlessNull(a.CAFile, env.CAFile),
		CACert:        a.CACert.ValueString(),
	}
}

// unlessNull lets an empty argument stand, so that an expression that went
// wrong does not select whichever appliance the environment names.
func unlessNull(argument types.String, fallback string) string {
	if argument.IsNull() {
		return fallback
	}
	return argument.ValueString()
}
