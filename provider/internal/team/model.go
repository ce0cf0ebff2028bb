package team

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

type model struct {
	lifecycle.Common
	Quota *quota `tfsdk:"quota"`
}

type quota struct {
	Sandboxes        types.Int64 `tfsdk:"sandboxes"`
	DiskMiB          types.Int64 `tfsdk:"disk_mib"`
	RunningSandboxes types.Int64 `tfsdk:"running_sandboxes"`
	VCPU             types.Int64 `tfsdk:"vcpu"`
	MemoryMiB        types.Int64 `tfsdk:"memory_mib"`
	Snapshots        types.Int64 `tfsdk:"snapshots"`
	Templates        types.Int64 `tfsdk:"templates"`
}

func (m *model) toAPI() api.TeamSpec {
	spec := api.TeamSpec{Name: m.Name.ValueString()}
	if q := m.Quota; q != nil {
		spec.Quota = api.Quota{
			Sandboxes: int(q.Sandboxes.ValueInt64()), DiskMiB: int(q.DiskMiB.ValueInt64()),
			RunningSandboxes: int(q.RunningSandboxes.ValueInt64()), VCPU: int(q.VCPU.ValueInt64()), MemoryMiB: int(q.MemoryMiB.ValueInt64()),
			Snapshots: int(q.Snapshots.ValueInt64()), Templates: int(q.Templates.ValueInt64()),
		}
	}
	return spec
}

func (m *model) fromAPI(team *api.Team) {
	q := team.Quota
	m.ID = types.StringValue(team.ID)
	m.Name = types.StringValue(team.Name)
	m.Quota = &quota{
		Sandboxes: convert.Int(q.Sandboxes), DiskMiB: convert.Int(q.DiskMiB),
		RunningSandboxes: convert.Int(q.RunningSandboxes), VCPU: convert.Int(q.VCPU), MemoryMiB: convert.Int(q.MemoryMiB),
		Snapshots: convert.Int(q.Snapshots), Templates: convert.Int(q.Templates),
	}
}
