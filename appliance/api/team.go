package api

import "time"

// DefaultTeam is the name of the team that every installation has. Operators belong to it.
const DefaultTeam = "default"

// TeamSpec declares a team.
type TeamSpec struct {
	Name  string `json:"name"`
	Quota Quota  `json:"quota,omitzero"`
}

// Quota bounds what a team has. As a limit, each part is off at zero. Lowering
// one ends nothing: it refuses what would add to the excess.
type Quota struct {
	// Sandboxes and DiskMiB count sandboxes in every state.
	Sandboxes int `json:"sandboxes,omitempty"`
	DiskMiB   int `json:"disk_mib,omitempty"`
	// RunningSandboxes, VCPU and MemoryMiB count those that run or are about to.
	RunningSandboxes int `json:"running_sandboxes,omitempty"`
	VCPU             int `json:"vcpu,omitempty"`
	MemoryMiB        int `json:"memory_mib,omitempty"`
	// Snapshots counts checkpoints too.
	Snapshots int `json:"snapshots,omitempty"`
	// Templates counts those that are kept for sandboxes from an image too.
	Templates int `json:"templates,omitempty"`
}

// Check checks a quota as the field quota.
func (q Quota) Check() error {
	for _, part := range []struct {
		field string
		value int
	}{
		{"sandboxes", q.Sandboxes}, {"disk_mib", q.DiskMiB}, {"running_sandboxes", q.RunningSandboxes}, {"vcpu", q.VCPU},
		{"memory_mib", q.MemoryMiB}, {"snapshots", q.Snapshots}, {"templates", q.Templates},
	} {
		if part.value < 0 {
			return Invalid("quota."+part.field, "%d is negative; give a limit, or leave it out for none", part.value)
		}
	}
	return nil
}

// Team owns every other object but the hosts and the egress ceiling.
type Team struct {
	ID string `json:"id"`
	TeamSpec
	// Used is how much of each part of its Quota the team has now.
	Used      Quota     `json:"used"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// TeamUpdate changes a team. A Quota replaces the old one whole.
type TeamUpdate struct {
	Name  *string `json:"name,omitempty"`
	Quota *Quota  `json:"quota,omitempty"`
}
