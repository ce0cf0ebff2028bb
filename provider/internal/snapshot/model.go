package snapshot

import (
	"time"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/owner"
	"github.com/ingle-sh/ingle/provider/internal/size"
)

type model struct {
	lifecycle.Common
	owner.Owned
	size.Size
	Sandbox         types.String `tfsdk:"sandbox"`
	SandboxID       types.String `tfsdk:"sandbox_id"`
	HasMemory       types.Bool   `tfsdk:"has_memory"`
	TemplateID      types.String `tfsdk:"template_id"`
	TemplateVersion types.Int64  `tfsdk:"template_version"`
	CreatedAt       types.String `tfsdk:"created_at"`
}

// fromAPI takes sandbox from the appliance only in an import. The appliance
// keeps the reference that the snapshot was taken with, and the state follows
// the configuration's.
func (m *model) fromAPI(s *api.Snapshot) {
	if importing := m.Name.IsNull(); importing {
		m.Sandbox = types.StringValue(s.Sandbox)
	}
	m.Owned = m.Refreshed(s.Owner, s.Ownership, m.Name)
	m.ID = types.StringValue(s.ID)
	m.Name = types.StringValue(s.Name)
	m.Size = size.FromAPI(s.Size)
	m.SandboxID = types.StringValue(s.SandboxID)
	m.HasMemory = types.BoolValue(s.HasMemory)
	m.TemplateID = types.StringValue(s.TemplateID)
	m.TemplateVersion = types.Int64Value(int64(s.TemplateVersion))
	m.CreatedAt = types.StringValue(s.CreatedAt.UTC().Format(time.RFC3339))
}
