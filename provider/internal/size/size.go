// Package size holds the attributes that give a virtual machine its shape,
// which templates and sandboxes share.
package size

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/convert"
)

// Size is embedded in a resource's model.
type Size struct {
	VCPU      types.Int64 `tfsdk:"vcpu"`
	MemoryMiB types.Int64 `tfsdk:"memory_mib"`
	DiskMiB   types.Int64 `tfsdk:"disk_mib"`
}

// FromAPI returns a Size whose unset parts are null.
func FromAPI(s api.Size) Size {
	return Size{VCPU: convert.Int(s.VCPU), MemoryMiB: convert.Int(s.MemoryMiB), DiskMiB: convert.Int(s.DiskMiB)}
}

// ToAPI leaves the parts that are null or unknown to their defaults.
func (s Size) ToAPI() api.Size {
	return api.Size{VCPU: int(s.VCPU.ValueInt64()), MemoryMiB: int(s.MemoryMiB.ValueInt64()), DiskMiB: int(s.DiskMiB.ValueInt64())}
}

// Attributes returns the three optional attributes, each with note at the end
// of its description.
func Attributes(note string) map[string]schema.Int64Attribute {
	attribute := func(what string, lo, hi int64) schema.Int64Attribute {
		return schema.Int64Attribute{
			Optional:            true,
			MarkdownDescription: fmt.Sprintf("%s, from %d to %d. %s", what, lo, hi, note),
			Validators:          check.Between(lo, hi),
		}
	}
	return map[string]schema.Int64Attribute{
		"vcpu":       attribute("Virtual CPUs", api.MinVCPU, api.MaxVCPU),
		"memory_mib": attribute("Memory in MiB", api.MinMemoryMiB, api.MaxMemoryMiB),
		"disk_mib":   attribute("Disk space in MiB", api.MinDiskMiB, api.MaxDiskMiB),
	}
}
