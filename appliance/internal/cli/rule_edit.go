package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
)

func ruleFlag(rules *[]api.EgressRule) flagFunc {
	return func(text string) error {
		rule, err := parseRule(text)
		*rules = append(*rules, rule)
		return err
	}
}

func addRuleFlags(cmd *cobra.Command, rules *api.EgressRules) {
	cmd.Flags().Var(ruleFlag(&rules.Allow), "allow", "allow what `RULE` matches (repeatable)")
	cmd.Flags().Var(ruleFlag(&rules.Deny), "deny", "deny what `RULE` matches, whatever allows it (repeatable)")
}

// ruleEdit is a change to single rules of a policy or a sandbox.
type ruleEdit struct {
	add, unset api.EgressRules
	// clear drops the rules that are there before any is added.
	clear bool
}

func (e *ruleEdit) addUnsetFlags(cmd *cobra.Command) {
	cmd.Flags().Var(ruleFlag(&e.unset.Allow), "unset-allow", "remove `RULE` from those that allow (repeatable)")
	cmd.Flags().Var(ruleFlag(&e.unset.Deny), "unset-deny", "remove `RULE` from those that deny (repeatable)")
}

// declared returns the rules of a new sandbox, or nil for those that it inherits.
func (e *ruleEdit) declared() *api.EgressRules {
	if e.add.IsEmpty() && !e.clear {
		return nil
	}
	return &e.add
}

// apply returns current, which may be nil, with the edit made, or nil if there
// is no edit. Its lists are never nil.
func (e *ruleEdit) apply(current *api.EgressRules) (*api.EgressRules, error) {
	if e.add.IsEmpty() && e.unset.IsEmpty() && !e.clear {
		return nil, nil
	}
	if current == nil || e.clear {
		current = &api.EgressRules{}
	}
	allow, err := editRules("allow", current.Allow, e.add.Allow, e.unset.Allow)
	if err != nil {
		return nil, err
	}
	deny, err := editRules("deny", current.Deny, e.add.Deny, e.unset.Deny)
	return &api.EgressRules{Allow: allow, Deny: deny}, err
}

// editRules compares rules as formatRule shows them, so one path can be taken
// from a rule that has several. Unsetting a missing rule is an error, so that a
// typo cannot leave access in place.
func editRules(kind string, current, add, unset []api.EgressRule) ([]api.EgressRule, error) {
	known, unwanted := formatRules(current...), formatRules(unset...)
	for _, line := range unwanted {
		if !slices.Contains(known, line) {
			return nil, fmt.Errorf("there is no %s rule %q; write it as get shows it", kind, line)
		}
	}
	edited := []api.EgressRule{}
	for _, rule := range current {
		var paths []string
		kept := false
		for i, line := range formatRule(rule) {
			if slices.Contains(unwanted, line) {
				continue
			}
			if kept = true; len(rule.PathPrefixes) > 0 {
				paths = append(paths, rule.PathPrefixes[i])
			}
		}
		if rule.PathPrefixes = paths; kept {
			edited = append(edited, rule)
		}
	}
	for _, rule := range add {
		if !slices.Contains(formatRules(edited...), formatRule(rule)[0]) {
			edited = append(edited, rule)
		}
	}
	return edited, nil
}
