// Package github holds a GitHub token to some repositories, or to reading. It
// refuses whatever it cannot show to be within the scope.
package github

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

const maxRepositories = 256

var namePattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,100}$`)

var errWrite = errors.New(`it could write, and scope.access is "read"`)

// Call is a request to GitHub. Path and Query are escaped.
type Call struct{ Host, Method, Path, Query string }

func (c Call) reads() bool { return c.Method == http.MethodGet || c.Method == http.MethodHead }

// Scope is what a token may be used for. The zero Scope permits all.
type Scope struct {
	repositories []string // in lower case
	readOnly     bool
}

// ParseScope reads a scope. Its error is an api.Invalid.
func ParseScope(repositories []string, access string) (Scope, error) {
	const field = "scope.repositories"
	if access != "" && access != api.AccessRead && access != api.AccessWrite {
		return Scope{}, api.Invalid("scope.access", "%.40q is not a kind of access; use %q or %q", access, api.AccessRead, api.AccessWrite)
	}
	if len(repositories) > maxRepositories {
		return Scope{}, api.Invalid(field, `has %d entries; use at most %d, or "OWNER/*"`, len(repositories), maxRepositories)
	}
	s := Scope{readOnly: access == api.AccessRead}
	for i, text := range repositories {
		full := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), ".git")
		owner, name, _ := strings.Cut(full, "/")
		if !namePattern.MatchString(owner) || strings.Contains(owner, ".") || name != "*" && !namePattern.MatchString(name) || egress.MayClimb(full) {
			// Not repeated, since a clone URL can hold a token.
			return Scope{}, api.Invalid(api.Index(field, i), `is not a repository; write "OWNER/NAME" or "OWNER/*", with no host`)
		}
		s.repositories = append(s.repositories, full)
	}
	return s, nil
}

// Permits returns nil if a call is within the scope, as far as that shows
// without the body. CheckBody does the rest.
func (s Scope) Permits(c Call) error {
	_, err := s.judge(c)
	return err
}

// judge also returns the check that the call's body must pass, if any.
func (s Scope) judge(c Call) (bodyCheck, error) {
	if !s.readOnly && len(s.repositories) == 0 {
		return nil, nil
	}
	if egress.MayClimb(c.Path) || !strings.HasPrefix(c.Path, "/") || strings.Contains(c.Path, "//") {
		return nil, errors.New("its path has a dot segment or an empty one, which could lead outside the scope")
	}
	segments := strings.Split(strings.TrimSuffix(c.Path[1:], "/"), "/")
	label, _, _ := strings.Cut(c.Host, ".")
	// Enterprise Server has under a path what github.com has on a host.
	under := func(prefix ...string) bool {
		return c.Host != "github.com" && len(segments) >= len(prefix) && slices.Equal(segments[:len(prefix)], prefix)
	}
	switch {
	case label == "api", label == "uploads":
		if under("api", "v3") {
			segments = segments[2:]
		}
		return s.judgeAPI(c, segments)
	case label == "raw", label == "codeload":
		return nil, s.judgeDownload(c, segments)
	case under("api", "v3"), under("api", "uploads"):
		return s.judgeAPI(c, segments[2:])
	case under("api", "graphql"):
		return s.judgeAPI(c, segments[1:])
	case under("raw"), under("codeload"):
		return nil, s.judgeDownload(c, segments[1:])
	}
	return s.judgeSite(c, segments)
}

// checkRepository checks the owner and the name that segments start with.
func (s Scope) checkRepository(segments []string) error {
	if len(segments) < 2 || !namePattern.MatchString(segments[0]) || !namePattern.MatchString(segments[1]) {
		return errors.New("its path does not name a repository as plain OWNER/NAME, with nothing encoded")
	}
	owner, name := strings.ToLower(segments[0]), strings.ToLower(segments[1])
	if len(s.repositories) > 0 && !slices.Contains(s.repositories, owner+"/"+name) && !slices.Contains(s.repositories, owner+"/*") {
		return fmt.Errorf("%s/%s is not in scope.repositories", owner, name)
	}
	return nil
}

func (s Scope) checkWrite() error {
	if s.readOnly {
		return errWrite
	}
	return nil
}

func (s Scope) judgeDownload(c Call, segments []string) error {
	if !c.reads() {
		return errors.New("files and archives can only be fetched, with GET or HEAD")
	}
	return s.checkRepository(segments)
}
