package api

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// EgressRule matches connections, or with Methods or PathPrefixes only some
// HTTP requests. Exactly one of Host, CIDR and URL is set.
type EgressRule struct {
	// Host is a name, "*.domain" for every name below a domain, or "*" for
	// every name. Whatever CIDR and URL take is understood here too.
	Host string `json:"host,omitempty"`
	// CIDR is a network or one address. It allows connections that a sandbox
	// makes by address, and denies also the names that resolve into it.
	CIDR string `json:"cidr,omitempty"`
	// URL gives a host, a port and a path prefix at once.
	URL string `json:"url,omitempty"`
	// Ports default to 80 and 443 in a rule that allows, and to all in one that denies.
	Ports   []int `json:"ports,omitempty"`
	AnyPort bool  `json:"any_port,omitempty"`

	Methods []string `json:"methods,omitempty"`
	// PathPrefixes match whole segments: "/a" covers "/a/b" but not "/ab".
	PathPrefixes []string `json:"path_prefixes,omitempty"`
}

// String returns the rule as a Terraform object on one line. Its text stays
// text there, whoever wrote it.
func (r EgressRule) String() string {
	var parts []string
	for _, field := range [][2]string{{"host", r.Host}, {"cidr", r.CIDR}, {"url", r.URL}} {
		if field[1] != "" {
			parts = append(parts, field[0]+" = "+quoteHCL(field[1]))
		}
	}
	parts = appendList(parts, "ports", r.Ports, strconv.Itoa)
	if r.AnyPort {
		parts = append(parts, "any_port = true")
	}
	parts = appendList(parts, "methods", r.Methods, quoteHCL)
	parts = appendList(parts, "path_prefixes", r.PathPrefixes, quoteHCL)
	return "{ " + strings.Join(parts, ", ") + " }"
}

func appendList[T any](parts []string, name string, list []T, write func(T) string) []string {
	if len(list) == 0 {
		return parts
	}
	written := make([]string, len(list))
	for i, entry := range list {
		written[i] = write(entry)
	}
	return append(parts, name+" = ["+strings.Join(written, ", ")+"]")
}

func quoteHCL(text string) string {
	var out strings.Builder
	for i, r := range text {
		opensTemplate := (r == '$' || r == '%') && strings.HasPrefix(text[i+1:], "{")
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case opensTemplate || !unicode.IsPrint(r):
			fmt.Fprintf(&out, `\U%08x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return `"` + out.String() + `"`
}

// EgressRules allow what any of Allow matches, unless any of Deny does.
type EgressRules struct {
	Allow []EgressRule `json:"allow,omitempty"`
	Deny  []EgressRule `json:"deny,omitempty"`
}

// IsEmpty reports whether there is no rule. r may be nil.
func (r *EgressRules) IsEmpty() bool { return r == nil || len(r.Allow)+len(r.Deny) == 0 }

// EgressPolicySpec declares a named set of rules.
type EgressPolicySpec struct {
	Name  string       `json:"name"`
	Allow []EgressRule `json:"allow,omitempty"`
	// Deny wins over what any of a sandbox's rules allow.
	Deny []EgressRule `json:"deny,omitempty"`
}

// EgressPolicyUpdate changes a policy. Bound sandboxes see it at once.
type EgressPolicyUpdate struct {
	Name  *string       `json:"name,omitempty"`
	Allow *[]EgressRule `json:"allow,omitempty"`
	Deny  *[]EgressRule `json:"deny,omitempty"`
}

// EgressPolicy is a policy's spec and status.
type EgressPolicy struct {
	ID string `json:"id"`
	EgressPolicySpec
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// EgressCeiling is the most that any sandbox or build may reach. It allows
// nothing by itself. With no rules there is no ceiling; otherwise Allow is not empty.
type EgressCeiling struct {
	EgressRules
	// Pinned is true if it comes from a file on the host, and so cannot be
	// changed through the API.
	Pinned bool `json:"pinned,omitempty"`
}

// Where a rule comes from.
const (
	RuleFromPolicy  = "policy"  // a named policy
	RuleFromSandbox = "sandbox" // the sandbox's own egress
	RuleFromDefault = "default" // the team's default policy
	RuleFromCeiling = "ceiling" // the operator's ceiling
)

// The verdicts on a lookup, connection or request.
const (
	VerdictAllowed = "allowed"
	VerdictDenied  = "denied"
	VerdictFailed  = "failed" // allowed, but the upstream could not be reached or trusted
)

// The causes of a verdict other than allowed.
const (
	CauseRule      = "rule"       // no rule allows it
	CauseDeny      = "deny"       // a rule denies it
	CauseCeiling   = "ceiling"    // it is outside the operator's ceiling
	CauseHost      = "host"       // the destination, SNI and Host disagree
	CauseAddress   = "address"    // the upstream's address is out of reach
	CauseSecret    = "secret"     // a stand-in is unknown here, or used outside its secret's hosts, form or scope
	CausePlainHTTP = "plain-http" // a secret would have travelled unencrypted
	CauseProtocol  = "protocol"   // the broker does not carry this
	CauseLimit     = "limit"      // the sandbox has too much in progress
	CauseUpstream  = "upstream"   // the upstream could not be reached or trusted
)

// Decision is a verdict with its grounds.
type Decision struct {
	Verdict string `json:"verdict"`
	// Cause and Reason explain a verdict other than allowed.
	Cause  string `json:"cause,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Rule is the one that allowed or denied it, in normal form.
	Rule     *EgressRule `json:"rule,omitempty"`
	RuleFrom string      `json:"rule_from,omitempty"`
	// PolicyID is set for a rule of a named policy.
	PolicyID string `json:"policy_id,omitempty"`
	// Suggestion is a rule that would allow it.
	Suggestion *EgressRule `json:"suggestion,omitempty"`
}

// EgressCheck asks what the broker would do. It names a Sandbox, or else gives
// the EgressPolicies and Egress that one would have.
type EgressCheck struct {
	Sandbox        string       `json:"sandbox,omitempty"`
	EgressPolicies []string     `json:"egress_policies,omitempty"`
	Egress         *EgressRules `json:"egress,omitempty"`
	// Target is a URL, or HOST:PORT for a protocol other than HTTP. A host with
	// neither scheme nor port means HTTPS.
	Target string `json:"target"`
	// Method defaults to GET.
	Method string `json:"method,omitempty"`
}

// EgressVerdict answers an EgressCheck. Nothing was looked up or sent for it.
type EgressVerdict struct {
	Decision
	// Host, Port, Method and Path are the target as it was judged.
	Host   string `json:"host"`
	Port   int    `json:"port"`
	Method string `json:"method,omitempty"`
	Path   string `json:"path,omitempty"`
	// PolicyName goes with PolicyID.
	PolicyName string `json:"policy_name,omitempty"`
	// Inspected is true if the broker would read the requests, ending TLS to do so.
	Inspected bool `json:"inspected,omitempty"`
	// AddressChecked is false if the name has yet to be resolved, so that its
	// address can still be refused.
	AddressChecked bool `json:"address_checked,omitempty"`
	// Secrets are the sandbox's secrets for the host.
	Secrets []SecretVerdict `json:"secrets,omitempty"`
}

// SecretVerdict says whether a request could use a secret.
type SecretVerdict struct {
	Variable   string `json:"variable"`
	SecretID   string `json:"secret_id"`
	SecretName string `json:"secret_name"`
	Usable     bool   `json:"usable"`
	// Reason says why it could not.
	Reason string `json:"reason,omitempty"`
}

// EgressSuggestions are drawn from the refusals in a sandbox's network log.
type EgressSuggestions struct {
	// Allow would allow what was refused for want of a rule, and still would be.
	Allow []EgressRule `json:"allow,omitempty"`
	// Other are the reasons of refusals that no added rule would lift, each once.
	Other []string `json:"other,omitempty"`
}
