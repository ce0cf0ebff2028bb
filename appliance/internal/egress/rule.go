package egress

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Limits on the lists in one rule.
const (
	MaxPorts        = 64
	MaxMethods      = 32
	MaxPathPrefixes = 64
)

var (
	defaultPorts  = []uint16{80, 443}
	methodPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z_-]{0,31}$`)
)

// Rule is an api.EgressRule in normal form.
type Rule struct {
	// PolicyID is the policy that the rule came from.
	PolicyID string

	host     Pattern
	ports    []uint16
	methods  []string     // empty for any
	prefixes []pathPrefix // empty for any
}

// Rules allow whatever any one of them allows, and nothing else. Their methods
// take host names in normal form.
type Rules []Rule

// Compile checks the rules of one policy. field names the list in errors,
// which are api.Invalid.
func Compile(field string, rules []api.EgressRule, policyID string) (Rules, error) {
	if len(rules) > api.MaxRules {
		return nil, api.Invalid(field, `has %d rules; use at most %d, with "*.domain" or a second policy for the rest`, len(rules), api.MaxRules)
	}
	compiled := make(Rules, len(rules))
	for i, spec := range rules {
		rule, err := compileRule(api.Index(field, i), spec)
		if err != nil {
			return nil, err
		}
		rule.PolicyID = policyID
		compiled[i] = rule
	}
	return compiled, nil
}

func compileRule(field string, spec api.EgressRule) (rule Rule, err error) {
	if rule.host, err = ParsePattern(field+".host", spec.Host); err != nil {
		return Rule{}, err
	}
	if rule.ports, err = parseList(field+".ports", spec.Ports, MaxPorts, parsePort); err != nil {
		return Rule{}, err
	}
	if rule.methods, err = parseList(field+".methods", spec.Methods, MaxMethods, parseMethod); err != nil {
		return Rule{}, err
	}
	if rule.prefixes, err = parseList(field+".path_prefixes", spec.PathPrefixes, MaxPathPrefixes, parsePrefix); err != nil {
		return Rule{}, err
	}
	if len(rule.ports) == 0 {
		rule.ports = defaultPorts
	}
	return rule, nil
}

func parseList[In, Out any](field string, list []In, limit int, parse func(string, In) (Out, error)) ([]Out, error) {
	if len(list) > limit {
		return nil, api.Invalid(field, "has %d entries; use at most %d and put the rest in another rule", len(list), limit)
	}
	parsed := make([]Out, len(list))
	for i, entry := range list {
		var err error
		if parsed[i], err = parse(api.Index(field, i), entry); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func parsePort(field string, port int) (uint16, error) {
	if port < 1 || port > math.MaxUint16 {
		return 0, api.Invalid(field, "%d is not a port; use 1 to %d", port, math.MaxUint16)
	}
	return uint16(port), nil
}

func parseMethod(field, text string) (string, error) {
	text = strings.TrimSpace(text)
	if !methodPattern.MatchString(text) || strings.EqualFold(text, "any") || strings.EqualFold(text, "all") {
		return "", api.Invalid(field, `%.40q is not an HTTP method; write one such as "GET" in each entry, or leave methods out to allow all`, text)
	}
	if strings.EqualFold(text, "connect") {
		return "", api.Invalid(field, "CONNECT is never forwarded, since it would reach other hosts; allow those hosts instead")
	}
	return strings.ToUpper(text), nil
}

// Inspects reports whether the rule allows only some HTTP requests, so that
// each must be read.
func (r Rule) Inspects() bool { return len(r.methods) > 0 || len(r.prefixes) > 0 }

func (r Rule) reaches(host string, port uint16) bool {
	return r.host.Matches(host) && slices.Contains(r.ports, port)
}

func (r Rule) admits(method, path string) bool {
	if len(r.methods) > 0 && !slices.Contains(r.methods, method) {
		return false
	}
	return len(r.prefixes) == 0 || slices.ContainsFunc(r.prefixes, func(p pathPrefix) bool { return p.covers(path) })
}

// MatchName returns nil if any rule is for host. Otherwise the error names the
// rule to add.
func (rs Rules) MatchName(host string) error {
	if slices.ContainsFunc(rs, func(r Rule) bool { return r.host.Matches(host) }) {
		return nil
	}
	return fmt.Errorf("no egress rule allows %s; add { host = %q } to an egress policy of this sandbox", host, host)
}

// MatchConnection returns a rule that allows a connection, and one that does
// not inspect if there is a choice. The error names the rule to add.
func (rs Rules) MatchConnection(host string, port uint16) (Rule, error) {
	i := slices.IndexFunc(rs, func(r Rule) bool { return r.reaches(host, port) && !r.Inspects() })
	if i < 0 {
		i = slices.IndexFunc(rs, func(r Rule) bool { return r.reaches(host, port) })
	}
	if i < 0 {
		return Rule{}, fmt.Errorf("no egress rule allows port %d of %s; add { %s } to an egress policy of this sandbox", port, host, ruleFor(host, port))
	}
	return rs[i], nil
}

// MatchRequest returns the first rule that allows an HTTP request. path has no
// query and is escaped exactly as the upstream will get it. The error names
// the rule to add.
func (rs Rules) MatchRequest(host string, port uint16, method, path string) (Rule, error) {
	for _, r := range rs {
		if r.reaches(host, port) && r.admits(method, path) {
			return r, nil
		}
	}
	if _, err := rs.MatchConnection(host, port); err != nil {
		return Rule{}, err
	}
	rule := fmt.Sprintf("%s, methods = [%.40q]", ruleFor(host, port), method)
	if mayClimb(path) {
		return Rule{}, fmt.Errorf("the path has a '.' or '..' segment, or an encoding that could hide one, so no path prefix covers it; send the path that it stands for, or add { %s } to an egress policy of this sandbox", rule)
	}
	if prefix := suggestPrefix(path); prefix != "" {
		rule += fmt.Sprintf(", path_prefixes = [%q]", prefix)
	}
	return Rule{}, fmt.Errorf("no egress rule for %s allows this method and path; add { %s } to an egress policy of this sandbox", host, rule)
}

// ruleFor writes the attributes of a rule that reaches host and port.
func ruleFor(host string, port uint16) string {
	if slices.Contains(defaultPorts, port) {
		return fmt.Sprintf("host = %q", host)
	}
	return fmt.Sprintf("host = %q, ports = [%d]", host, port)
}

// suggestPrefix returns a valid prefix that covers path and is short enough
// for a message, or "" if there is none but "/".
func suggestPrefix(path string) string {
	const longest = 200
	path, _, _ = strings.Cut(strings.ReplaceAll(path, "*", "%2A"), "//")
	if len(path) > longest {
		path = path[:max(0, strings.LastIndexByte(path[:longest], '/'))]
	}
	if prefix, err := parsePrefix("", path); err != nil || len(prefix) == 0 {
		return ""
	}
	return path
}
