package template

import (
	"reflect"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/size"
)

type model struct {
	lifecycle.Common
	size.Size
	FromTemplate    types.String `tfsdk:"from_template"`
	FromImage       types.String `tfsdk:"from_image"`
	FromArchive     types.String `tfsdk:"from_archive"`
	ArchiveSHA256   types.String `tfsdk:"archive_sha256"`
	Steps           []step       `tfsdk:"steps"`
	EgressPolicies  []string     `tfsdk:"egress_policies"`
	PersistentPaths []string     `tfsdk:"persistent_paths"`
	Version         types.Int64  `tfsdk:"version"`
}

type step struct {
	Run     types.String      `tfsdk:"run"`
	Env     map[string]string `tfsdk:"env"`
	Workdir types.String      `tfsdk:"workdir"`
	User    types.String      `tfsdk:"user"`
}

func (m *model) toAPI() api.TemplateSpec {
	var steps []api.Step
	for _, s := range m.Steps {
		steps = append(steps, api.Step{Run: s.Run.ValueString(), Env: s.Env, Workdir: s.Workdir.ValueString(), User: s.User.ValueString()})
	}
	return api.TemplateSpec{
		Name:            m.Name.ValueString(),
		FromTemplate:    m.FromTemplate.ValueString(),
		FromImage:       m.FromImage.ValueString(),
		FromArchive:     m.FromArchive.ValueString(),
		ArchiveSHA256:   m.ArchiveSHA256.ValueString(),
		Steps:           steps,
		EgressPolicies:  m.EgressPolicies,
		PersistentPaths: m.PersistentPaths,
		Size:            m.ToAPI(),
	}
}

func (m *model) fromAPI(t *api.Template) {
	m.ID = types.StringValue(t.ID)
	m.Name = types.StringValue(t.Name)
	m.Size = size.FromAPI(t.Size)
	m.FromTemplate = convert.String(m.FromTemplate, t.FromTemplate)
	m.FromImage = convert.String(m.FromImage, t.FromImage)
	m.FromArchive = convert.String(m.FromArchive, t.FromArchive)
	m.ArchiveSHA256 = convert.String(m.ArchiveSHA256, t.ArchiveSHA256)
	m.Steps = convert.List(m.Steps, t.Steps, stepFromAPI)
	m.EgressPolicies = convert.Set(m.EgressPolicies, t.EgressPolicies)
	m.PersistentPaths = convert.Set(m.PersistentPaths, t.PersistentPaths)
	m.Version = types.Int64Value(int64(t.Version))
}

func stepFromAPI(prior step, got api.Step) step {
	return step{
		Run:     convert.String(prior.Run, got.Run),
		Env:     convert.Map(prior.Env, got.Env),
		Workdir: convert.String(prior.Workdir, got.Workdir),
		User:    convert.String(prior.User, got.User),
	}
}

// fill completes a plan from the appliance's answer.
func (m *model) fill(t *api.Template) {
	convert.Fill(&m.ID, types.StringValue(t.ID))
	convert.Fill(&m.Version, types.Int64Value(int64(t.Version)))
}

// sameBuild reports whether two specs differ at most in what a build ignores:
// the name, the archive's label and the order of sets.
func sameBuild(a, b api.TemplateSpec) bool {
	for _, spec := range []*api.TemplateSpec{&a, &b} {
		spec.Name, spec.FromArchive = "", ""
		spec.EgressPolicies = convert.Distinct(spec.EgressPolicies)
		spec.PersistentPaths = convert.Distinct(spec.PersistentPaths)
	}
	return reflect.DeepEqual(a, b)
}
