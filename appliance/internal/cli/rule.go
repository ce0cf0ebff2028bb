package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	ruleSyntax = "[METHOD,... ][SCHEME://]HOST[:PORT,...][/PATH]"
	ruleHelp   = "A rule is written\n\n  " + ruleSyntax + "\n\n" +
		"HOST is a name, *.domain, * for every name, an address or a CIDR. :* is any port.\n" +
		"Without a port or a scheme, --allow means 80 and 443, and --deny means all. With\n" +
		"methods or a path, only HTTP requests that fit match; a path covers all below it.\n" +
		"What any rule denies stays denied."
	anyPort = "*"
)

var (
	schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	// The slash in an IPv4 CIDR does not start a path.
	cidrPattern = regexp.MustCompile(`^(\d+\.\d+\.\d+\.\d+/\d+)(?:[:/]|$)`)
	// Without brackets, an IPv6 address or CIDR can have no port and no path.
	ipv6Pattern = regexp.MustCompile(`^[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*(?:/\d+)?$`)
)

// target is the text of a rule less its methods, in parts that join up to it again.
type target struct {
	scheme, host string
	// ports starts with a colon and path with a slash, unless they are empty.
	ports, path string
}

func (t target) String() string { return t.scheme + t.host + t.ports + t.path }

func splitTarget(text string) (t target) {
	t.scheme = schemePattern.FindString(text)
	text = text[len(t.scheme):]
	end := strings.IndexAny(text+"/", ":/")
	switch cidr := cidrPattern.FindStringSubmatch(text); {
	case cidr != nil && t.scheme == "":
		end = len(cidr[1])
	case ipv6Pattern.MatchString(text):
		end = len(text)
	case strings.HasPrefix(text, "[") && strings.Contains(text, "]"):
		end = strings.Index(text, "]") + 1
	}
	t.host, text = text[:end], text[end:]
	end = strings.Index(text+"/", "/")
	t.ports, t.path = text[:end], text[end:]
	return t
}

// parseRule splits a rule written in ruleSyntax. The appliance judges the parts.
func parseRule(text string) (rule api.EgressRule, err error) {
	words := strings.Fields(text)
	if len(words) == 2 {
		rule.Methods, words = strings.Split(words[0], ","), words[1:]
	}
	if len(words) != 1 || slices.ContainsFunc(rule.Methods, func(m string) bool { return m == "" || strings.ContainsAny(m, "./:") }) {
		return rule, errors.New("write it as " + ruleSyntax + ", one rule to each flag")
	}
	t := splitTarget(words[0])
	bare := strings.Trim(t.host, "[]")
	if bare == "" {
		return rule, errors.New("it names no host; write it as " + ruleSyntax)
	}
	// A URL keeps the one port that it can hold.
	if t.ports != "" && (t.scheme == "" || strings.ContainsAny(t.ports, ","+anyPort)) {
		if rule.Ports, rule.AnyPort, err = parsePorts(t.ports); err != nil {
			return rule, err
		}
		t.ports = ""
	}
	if t.scheme != "" {
		rule.URL = t.String()
		return rule, nil
	}
	if t.path != "" {
		rule.PathPrefixes = []string{t.path}
	}
	if _, notAddress := netip.ParseAddr(bare); notAddress == nil || strings.ContainsAny(bare, ":/") {
		rule.CIDR = bare
	} else {
		rule.Host = t.host
	}
	return rule, nil
}

func parsePorts(text string) (ports []int, all bool, _ error) {
	list, ok := strings.CutPrefix(text, ":")
	if !ok {
		return nil, false, errors.New("put a colon between the host and its ports")
	}
	if list == anyPort {
		return nil, true, nil
	}
	for port := range strings.SplitSeq(list, ",") {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return nil, false, fmt.Errorf("%q is not a port; use 1 to 65535, or %s alone for any", port, anyPort)
		}
		ports = append(ports, int(n))
	}
	return ports, false, nil
}

func targetOf(rule api.EgressRule) target {
	return splitTarget(strings.TrimSpace(cmp.Or(rule.Host, rule.CIDR, rule.URL)))
}

// formatRule writes a rule in ruleSyntax, once for each of its paths.
func formatRule(rule api.EgressRule) []string {
	t := targetOf(rule)
	if rule.AnyPort {
		t.ports = ":" + anyPort
	} else if len(rule.Ports) > 0 {
		ports := make([]string, len(rule.Ports))
		for i, port := range rule.Ports {
			ports[i] = strconv.Itoa(port)
		}
		t.ports = ":" + strings.Join(ports, ",")
	}
	if ipv6Pattern.MatchString(t.host) && (t.ports != "" || len(rule.PathPrefixes) > 0) {
		t.host = "[" + t.host + "]"
	}
	paths := rule.PathPrefixes
	if len(paths) == 0 {
		paths = []string{t.path}
	}
	lines := make([]string, len(paths))
	for i, path := range paths {
		line := target{t.scheme, t.host, t.ports, path}
		if splitTarget(line.String()).host != t.host {
			line.host += "/32" // or a path such as /8 would read as a prefix length
		}
		lines[i] = strings.TrimSpace(strings.Join(rule.Methods, ",") + " " + line.String())
	}
	return lines
}

func formatRules(rules ...api.EgressRule) (lines []string) {
	for _, rule := range rules {
		lines = append(lines, formatRule(rule)...)
	}
	return lines
}

// rules adds the rules that there are.
func (t *table) rules(rules api.EgressRules) {
	t.field("Allow", formatRules(rules.Allow...)...)
	t.field("Deny", formatRules(rules.Deny...)...)
}
