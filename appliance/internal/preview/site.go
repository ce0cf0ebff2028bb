package preview

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Site is where previews are: each at PORT-SANDBOXID under one domain.
type Site struct {
	scheme, domain string
	// port has its colon, and is empty for the scheme's own.
	port string
}

var sitePattern = regexp.MustCompile(`^(https?)://\*\.((?:[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z](?:[a-z0-9-]{0,61}[a-z0-9])?)(:[1-9][0-9]{0,4})?/?$`)

// ParseSite reads a URL whose host starts with "*.".
func ParseSite(pattern string) (Site, error) {
	parts := sitePattern.FindStringSubmatch(strings.ToLower(pattern))
	if parts == nil {
		return Site{}, errors.New("is not of the form https://*.DOMAIN or https://*.DOMAIN:PORT")
	}
	s := Site{scheme: parts[1], domain: parts[2], port: parts[3]}
	if _, err := strconv.ParseUint(strings.TrimPrefix(s.port, ":"), 10, 16); s.port != "" && err != nil {
		return Site{}, errors.New("has a port above 65535")
	}
	if !s.secure() && !strings.HasSuffix("."+s.domain, ".localhost") {
		return Site{}, errors.New("would send tokens in clear text; use https://, or a name under localhost")
	}
	// Browsers leave these out of an origin.
	if s.secure() && s.port == ":443" || !s.secure() && s.port == ":80" {
		s.port = ""
	}
	return s, nil
}

// Wildcard is the name that a certificate for the previews needs.
func (s Site) Wildcard() string { return "*." + s.domain }

func (s Site) secure() bool { return s.scheme == "https" }

func (s Site) origin(p *store.Preview) string { return s.originOf(p.SandboxID, p.Port) }

func (s Site) originOf(sandboxID string, port int) string {
	return fmt.Sprintf("%s://%d-%s.%s%s", s.scheme, port, sandboxID, s.domain, s.port)
}

// parse reads a Host header, whose port a proxy on the way may have changed.
func (s Site) parse(host string) (sandboxID string, port int, ok bool) {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	label, ok := strings.CutSuffix(strings.TrimSuffix(strings.ToLower(host), "."), "."+s.domain)
	digits, sandboxID, _ := strings.Cut(label, "-")
	port, err := strconv.Atoi(digits)
	return sandboxID, port, ok && err == nil && strconv.Itoa(port) == digits && api.IsID(sandboxID)
}
