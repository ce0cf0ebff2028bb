package template

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/file"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/rule"
	"github.com/ingle-sh/ingle/provider/internal/size"
	"github.com/ingle-sh/ingle/provider/internal/startup"
)

type model struct {
	lifecycle.Common
	size.Size
	startup.Startup
	FromTemplate    types.String `tfsdk:"from_template"`
	FromImage       types.String `tfsdk:"from_image"`
	FromArchive     types.String `tfsdk:"from_archive"`
	ArchiveSHA256   types.String `tfsdk:"archive_sha256"`
	Steps           []step       `tfsdk:"steps"`
	EgressPolicies  []string     `tfsdk:"egress_policies"`
	PersistentPaths []string     `tfsdk:"persistent_paths"`
	Version         types.Int64  `tfsdk:"version"`

	Egress   *rule.Lists       `tfsdk:"egress"`
	Secrets  map[string]string `tfsdk:"secrets"`
	Triggers map[string]string `tfsdk:"triggers"`
	AgentCmd types.String      `tfsdk:"agent_cmd"`
	WarmPool types.Int64       `tfsdk:"warm_pool"`

	RegistryAuth         *registryAuth `tfsdk:"registry_auth"`
	RegistryAuthRevision types.Int64   `tfsdk:"registry_auth_revision"`
}

type step struct {
	Run     types.String      `tfsdk:"run"`
	Env     map[string]string `tfsdk:"env"`
	Workdir types.String      `tfsdk:"workdir"`
	User    types.String      `tfsdk:"user"`
	Copy    *copyStep         `tfsdk:"copy"`
}

type copyStep struct {
	file.Entry
	Destination types.String `tfsdk:"destination"`
}

// toAPI leaves out the registry's password, which no model holds.
func (m *model) toAPI() api.TemplateSpec {
	spec := api.TemplateSpec{
		Name:            m.Name.ValueString(),
		FromTemplate:    m.FromTemplate.ValueString(),
		FromImage:       m.FromImage.ValueString(),
		FromArchive:     m.FromArchive.ValueString(),
		ArchiveSHA256:   m.ArchiveSHA256.ValueString(),
		Steps:           convert.Each(m.Steps, step.toAPI),
		EgressPolicies:  m.EgressPolicies,
		PersistentPaths: m.PersistentPaths,
		Size:            m.Size.ToAPI(),
		Secrets:         m.Secrets,
		Triggers:        m.Triggers,
		Startup:         m.Startup.ToAPI(),
		AgentCmd:        m.AgentCmd.ValueString(),
		WarmPool:        int(m.WarmPool.ValueInt64()),
	}
	if !m.Egress.Equal(nil) {
		spec.Egress = new(m.Egress.ToAPI())
	}
	if m.RegistryAuth != nil {
		spec.RegistryAuth = &api.RegistryAuth{Username: m.RegistryAuth.Username.ValueString()}
	}
	return spec
}

func (s step) toAPI() api.Step {
	converted := api.Step{Run: s.Run.ValueString(), Env: s.Env, Workdir: s.Workdir.ValueString(), User: s.User.ValueString()}
	if s.Copy != nil {
		converted.Copy = &api.Copy{Destination: s.Copy.Destination.ValueString(), File: s.Copy.ToAPI()}
	}
	return converted
}

func (m *model) fromAPI(t *api.Template) {
	m.ID = types.StringValue(t.ID)
	m.Name = types.StringValue(t.Name)
	m.Size = size.FromAPI(t.Size)
	m.FromTemplate = convert.String(t.FromTemplate)
	m.FromImage = convert.String(t.FromImage)
	m.FromArchive = convert.String(t.FromArchive)
	m.ArchiveSHA256 = convert.String(t.ArchiveSHA256)
	m.Steps = convert.Each(t.Steps, stepFromAPI)
	m.EgressPolicies = convert.Set(t.EgressPolicies)
	m.PersistentPaths = convert.Set(t.PersistentPaths)
	m.Egress = rule.FromAPI(t.Egress)
	m.Secrets = convert.Map(t.Secrets)
	m.Triggers = convert.Map(t.Triggers)
	m.Startup = startup.FromAPI(t.Startup)
	m.AgentCmd = convert.String(t.AgentCmd)
	m.WarmPool = types.Int64Value(int64(t.WarmPool))
	m.RegistryAuth = m.RegistryAuth.fromAPI(t.RegistryAuth)
	m.RegistryAuthRevision = convert.Int(t.RegistryAuthRevision)
	m.Version = types.Int64Value(int64(t.Version))
}

func stepFromAPI(got api.Step) step {
	s := step{Run: convert.String(got.Run), Workdir: convert.String(got.Workdir), User: convert.String(got.User)}
	if len(got.Env) > 0 {
		s.Env = got.Env
	}
	if got.Copy != nil {
		s.Copy = &copyStep{file.FromAPI(got.Copy.File), types.StringValue(got.Copy.Destination)}
	}
	return s
}

// fill completes a plan from the appliance's answer.
func (m *model) fill(t *api.Template) {
	convert.Fill(&m.ID, types.StringValue(t.ID))
	convert.Fill(&m.Version, types.Int64Value(int64(t.Version)))
	convert.Fill(&m.RegistryAuthRevision, convert.Int(t.RegistryAuthRevision))
}
