package sandbox

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/owner"
	"github.com/ingle-sh/ingle/provider/internal/rule"
	"github.com/ingle-sh/ingle/provider/internal/size"
)

// revokedSuffix marks, in the state, a reference whose object was deleted. No
// name or ID can end in it, so the plan shows a change whether the
// configuration keeps the reference, to be bound again, or drops it.
const revokedSuffix = " (revoked)"

type model struct {
	lifecycle.Common
	owner.Owned
	size.Size
	controls
	workspace
	FromSandbox     types.String      `tfsdk:"from_sandbox"`
	FromSnapshot    types.String      `tfsdk:"from_snapshot"`
	SnapshotID      types.String      `tfsdk:"snapshot_id"`
	Template        types.String      `tfsdk:"template"`
	EgressPolicies  []string          `tfsdk:"egress_policies"`
	Egress          *rule.Lists       `tfsdk:"egress"`
	Secrets         map[string]string `tfsdk:"secrets"`
	Env             map[string]string `tfsdk:"env"`
	Metadata        map[string]string `tfsdk:"metadata"`
	LogFiles        []string          `tfsdk:"log_files"`
	HostLabels      map[string]string `tfsdk:"host_labels"`
	HostID          types.String      `tfsdk:"host_id"`
	HostName        types.String      `tfsdk:"host_name"`
	State           types.String      `tfsdk:"state"`
	TemplateID      types.String      `tfsdk:"template_id"`
	TemplateVersion types.Int64       `tfsdk:"template_version"`

	LatestTemplateVersion types.Int64  `tfsdk:"latest_template_version"`
	PersistentPaths       types.Set    `tfsdk:"persistent_paths"`
	AgentCmd              types.String `tfsdk:"agent_cmd"`
}

// toAPI leaves out revoked references, which ignore_changes can carry from
// the state into a plan. No list, map or object is nil, which an update would take
// for "no change" and a fork for "inherit".
func (m *model) toAPI() api.SandboxSpec {
	secrets := convert.Map(m.Secrets)
	maps.DeleteFunc(secrets, func(_, ref string) bool { return isRevoked(ref) })
	return api.SandboxSpec{
		Name:            m.Name.ValueString(),
		Owner:           m.Owner.ValueString(),
		Template:        m.Template.ValueString(),
		TemplateVersion: int(m.TemplateVersion.ValueInt64()),
		FromSnapshot:    m.FromSnapshot.ValueString(),
		FromSandbox:     m.FromSandbox.ValueString(),
		EgressPolicies:  slices.DeleteFunc(append([]string{}, m.EgressPolicies...), isRevoked),
		Egress:          new(m.Egress.ToAPI()),
		Secrets:         secrets,
		Env:             convert.Map(m.Env),
		Metadata:        convert.Map(m.Metadata),
		LogFiles:        convert.Set(m.LogFiles),
		HostLabels:      convert.Map(m.HostLabels),
		Size:            m.ToAPI(),
		Controls:        m.controls.toAPI(),
		Workspace:       m.workspace.toAPI(),
	}
}

// changesFrom returns only what differs from state, so that an update touches
// nothing that the plan did not show.
func (m *model) changesFrom(state *model) api.SandboxUpdate {
	spec := m.toAPI()
	update := api.SandboxUpdate{
		Name:            unless(m.Name.Equal(state.Name), spec.Name),
		Owner:           m.HandOver(state.Owned),
		Template:        unless(m.Template.Equal(state.Template), spec.Template),
		TemplateVersion: unless(spec.TemplateVersion == 0 || m.TemplateVersion.Equal(state.TemplateVersion), spec.TemplateVersion),
		FromSnapshot:    unless(m.FromSnapshot.Equal(state.FromSnapshot), spec.FromSnapshot),
		EgressPolicies:  unless(slices.Equal(convert.Distinct(m.EgressPolicies), convert.Distinct(state.EgressPolicies)), spec.EgressPolicies),
		Egress:          unless(m.Egress.Equal(state.Egress), *spec.Egress),
		Secrets:         unless(maps.Equal(m.Secrets, state.Secrets), spec.Secrets),
		Env:             unless(maps.Equal(m.Env, state.Env), spec.Env),
		Metadata:        unless(maps.Equal(m.Metadata, state.Metadata), spec.Metadata),
		LogFiles:        unless(slices.Equal(spec.LogFiles, convert.Set(state.LogFiles)), spec.LogFiles),
		HostLabels:      unless(maps.Equal(m.HostLabels, state.HostLabels), spec.HostLabels),
		VCPU:            unless(m.VCPU.Equal(state.VCPU), spec.VCPU),
		MemoryMiB:       unless(m.MemoryMiB.Equal(state.MemoryMiB), spec.MemoryMiB),
		DiskMiB:         unless(m.DiskMiB.Equal(state.DiskMiB), spec.DiskMiB),
	}
	addControlChanges(&update, state.controls.toAPI(), spec.Controls)
	addWorkspaceChanges(&update, state.workspace.toAPI(), spec.Workspace)
	return update
}

func (m *model) fromAPI(sb *api.Sandbox) {
	policies := slices.Clone(sb.EgressPolicies)
	for i := range min(len(policies), len(sb.EgressBindings)) {
		policies[i] = marked(policies[i], sb.EgressBindings[i])
	}
	secrets := map[string]string{}
	for variable, ref := range sb.Secrets {
		secrets[variable] = marked(ref, sb.SecretBindings[variable])
	}

	// No update can change the appliance's record of a fork's source, so the
	// state follows the configuration from the import on.
	if importing := m.State.IsNull(); importing {
		m.FromSandbox = convert.String(sb.FromSandbox)
	}
	m.Owned = m.Refreshed(sb.Owner, sb.Ownership, m.Name)
	m.ID = types.StringValue(sb.ID)
	m.Name = types.StringValue(sb.Name)
	m.Size = size.FromAPI(sb.Size)
	m.controls.fromAPI(sb.Controls)
	m.workspace.fromAPI(sb)
	m.Template = convert.String(sb.Template)
	m.FromSnapshot = convert.String(sb.FromSnapshot)
	m.SnapshotID = convert.String(sb.SnapshotID)
	m.EgressPolicies = convert.Set(policies)
	m.Egress = rule.FromAPI(sb.Egress)
	m.Secrets = secrets
	m.Env = convert.Map(sb.Env)
	m.Metadata = convert.Map(sb.Metadata)
	m.LogFiles = convert.Set(sb.LogFiles)
	m.HostLabels = convert.Map(sb.HostLabels)
	m.HostID, m.HostName = types.StringValue(sb.HostID), types.StringValue(sb.HostName)
	m.State = types.StringValue(string(sb.State))
	m.TemplateID = types.StringValue(sb.TemplateID)
	m.TemplateVersion = types.Int64Value(int64(sb.TemplateVersion))
	m.LatestTemplateVersion = convert.Int(sb.LatestTemplateVersion)
	m.PersistentPaths = types.SetValueMust(types.StringType,
		convert.Each(convert.Distinct(sb.PersistentPaths), func(path string) attr.Value { return types.StringValue(path) }))
	m.AgentCmd = convert.String(sb.AgentCmd)
}

// fill completes a plan from the appliance's answer.
func (m *model) fill(sb *api.Sandbox) {
	var got model
	got.fromAPI(sb)
	m.FillOwner(sb.Ownership)
	convert.Fill(&m.ID, got.ID)
	convert.Fill(&m.Template, got.Template)
	convert.Fill(&m.SnapshotID, got.SnapshotID)
	convert.Fill(&m.VCPU, got.VCPU)
	convert.Fill(&m.MemoryMiB, got.MemoryMiB)
	convert.Fill(&m.DiskMiB, got.DiskMiB)
	convert.Fill(&m.HostID, got.HostID)
	convert.Fill(&m.HostName, got.HostName)
	convert.Fill(&m.State, got.State)
	convert.Fill(&m.TemplateID, got.TemplateID)
	convert.Fill(&m.TemplateVersion, got.TemplateVersion)
	convert.Fill(&m.LatestTemplateVersion, got.LatestTemplateVersion)
	convert.Fill(&m.PersistentPaths, got.PersistentPaths)
	convert.Fill(&m.AgentCmd, got.AgentCmd)
	convert.Fill(&m.Preparation, got.Preparation)
}

func (m *model) is(state api.SandboxState) bool { return m.State.ValueString() == string(state) }

func marked(ref string, binding api.Binding) string {
	if binding.Revoked {
		return ref + revokedSuffix
	}
	return ref
}

func isRevoked(ref string) bool { return strings.HasSuffix(ref, revokedSuffix) }

func unless[T any](unchanged bool, value T) *T {
	if unchanged {
		return nil
	}
	return &value
}
