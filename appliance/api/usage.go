package api

// UsageFilter selects days of usage. A day is written 2030-01-31, and is in UTC.
type UsageFilter struct {
	// Since and Until are both inclusive. They default to the first day of this
	// month, and to today.
	Since, Until string
	// AllTeams, for an operator, covers every team, those that were deleted too.
	AllTeams bool
}

// UsageReport is what sandboxes used over some days, whether or not they still exist.
type UsageReport struct {
	Since string `json:"since"`
	Until string `json:"until"`
	// Teams are in order of name.
	Teams []TeamUsage `json:"teams"`
}

// TeamUsage is one team's part of a UsageReport.
type TeamUsage struct {
	TeamID   string `json:"team_id"`
	TeamName string `json:"team_name"`
	// Deleted is true if the team is no more.
	Deleted bool `json:"deleted,omitempty"`
	Consumption
	// Owners share the team's Consumption out, in order of name.
	Owners []OwnerUsage `json:"owners"`
}

// OwnerUsage is what sandboxes used while one principal owned them.
type OwnerUsage struct {
	Ownership
	Consumption
}

// Consumption is running time, weighed by size and by price.
type Consumption struct {
	RunSeconds  float64 `json:"run_seconds"`
	VCPUSeconds float64 `json:"vcpu_seconds"`
	GiBSeconds  float64 `json:"gib_seconds"`
	// Cost is at the operator's rates of the time, in the operator's currency.
	Cost float64 `json:"cost"`
}
