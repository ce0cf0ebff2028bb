package egress

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/ingle-sh/ingle/appliance/api"
)

// The rules that hold without being bound: each team's default, and the ceiling.

// Everyone is what Service.Changed is told when the ceiling has changed.
const Everyone = "*"

// Default returns a team's default policy.
func (s *Service) Default(ctx context.Context, team string) (api.EgressRules, error) {
	return s.Store.DefaultEgress(ctx, team)
}

// SetDefault replaces a team's default policy.
func (s *Service) SetDefault(ctx context.Context, team string, rules api.EgressRules) (api.EgressRules, error) {
	if err := CheckRules("", &rules); err != nil {
		return rules, err
	}
	defer s.Changed(team)
	return rules, s.Store.SetDefaultEgress(context.WithoutCancel(ctx), team, rules)
}

// Ceiling returns the operator's ceiling.
func (s *Service) Ceiling(ctx context.Context) (api.EgressCeiling, error) {
	if s.Pinned != nil {
		return api.EgressCeiling{EgressRules: *s.Pinned, Pinned: true}, nil
	}
	rules, err := s.Store.EgressCeiling(ctx)
	return api.EgressCeiling{EgressRules: rules}, err
}

// SetCeiling replaces the operator's ceiling, or removes it if there are no rules.
func (s *Service) SetCeiling(ctx context.Context, rules api.EgressRules) (api.EgressCeiling, error) {
	if s.Pinned != nil {
		return api.EgressCeiling{}, api.Errorf(api.CodeConflict, "the egress ceiling comes from the file in --egress-ceiling-file; edit that on the host and restart the appliance")
	}
	if _, err := compileCeiling(rules); err != nil {
		return api.EgressCeiling{}, err
	}
	defer s.Changed(Everyone)
	return api.EgressCeiling{EgressRules: rules}, s.Store.SetEgressCeiling(context.WithoutCancel(ctx), rules)
}

var errCeilingAllowsNothing = api.Invalid("allow",
	`is required in a ceiling, as the most that sandboxes may reach; to limit only by deny, allow { host = "*", any_port = true } and { cidr = "0.0.0.0/0", any_port = true }`)

func compileCeiling(rules api.EgressRules) (Rules, error) {
	if len(rules.Allow) == 0 && len(rules.Deny) > 0 {
		return Rules{}, errCeilingAllowsNothing
	}
	return Compile("", rules, Origin{From: api.RuleFromCeiling})
}

// ReadCeiling reads a ceiling from a JSON file with the lists allow and deny.
func ReadCeiling(path string) (*api.EgressRules, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var rules api.EgressRules
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&rules); err == nil && decoder.More() {
		err = errors.New("there is text after the object")
	}
	if err != nil {
		return nil, fmt.Errorf(`%s is not UTF-8 JSON like {"allow": [{"host": "*.example.com"}]}: %w`, path, err)
	}
	if _, err = compileCeiling(rules); rules.IsEmpty() {
		err = errCeilingAllowsNothing
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &rules, nil
}
