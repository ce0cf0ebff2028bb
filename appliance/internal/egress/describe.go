package egress

import (
	"encoding/json"
	"slices"
)

// Describe returns all of the rules as text. It does not depend on their order,
// nor on the policies that they come from.
func (a Access) Describe() []string {
	var lines []string
	for label, rules := range map[string][]rule{
		"allow ": a.Rules.allow, "deny ": a.Rules.deny, "ceiling allow ": a.Ceiling.allow, "ceiling deny ": a.Ceiling.deny,
	} {
		for _, r := range rules {
			spec, _ := json.Marshal(r.spec()) // strings and numbers always encode
			lines = append(lines, label+string(spec))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
