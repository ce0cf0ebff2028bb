package github

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	// harmless are what tools ask for to check a token or a server.
	harmless = []string{"", "user", "rate_limit", "meta", "versions", "zen"}

	// named are the parts of a repository whose paths go on with a file, a ref
	// or a label, which clients encode. Nothing else may be encoded.
	named = []string{"branches", "commits", "compare", "contents", "environments", "git", "labels", "readme", "releases", "rules", "tarball", "zipball"}

	plainPattern = regexp.MustCompile(`^[A-Za-z0-9._/-]*$`)
)

// escapes are the writes under /repos/OWNER/NAME/ whose effect is not held to it.
var escapes = []struct {
	path *regexp.Regexp
	why  string
}{
	{regexp.MustCompile(`^$`), "it could rename, publish or delete the repository"},
	{regexp.MustCompile(`^(forks|generate|transfer)\b|^security-advisories/[^/]+/forks\b`), "it would copy or move the repository to another"},
	{regexp.MustCompile(`^issues/[^/]+/(transfer|sub_issues?|dependencies)\b`), "it could reach an issue of another repository"},
	{
		regexp.MustCompile(`^(keys|collaborators|invitations|hooks)\b|^actions/runners/(registration-token|remove-token|generate-jitconfig)\b`),
		"it would give access to the repository that bypasses the broker",
	},
}

// judgeAPI judges a call by its path below the API's root.
func (s Scope) judgeAPI(c Call, segments []string) (bodyCheck, error) {
	path := strings.Join(segments, "/")
	switch {
	case path == "graphql" && len(s.repositories) > 0:
		return nil, errors.New("GraphQL can reach any repository, so scope.repositories rules it out; use the REST API under /repos/OWNER/NAME, as with gh api")
	case path == "graphql":
		if c.Method != http.MethodPost || c.Query != "" {
			return nil, errors.New("a GraphQL query must be the body of a POST, with nothing after a '?'")
		}
		return checkGraphQLQuery, nil
	case s.readOnly && !c.reads():
		return nil, errWrite
	case len(s.repositories) == 0:
		if strings.Contains(strings.ToLower(path), "graphql") && segments[0] != "repos" && c.Query != "" {
			return nil, errWrite
		}
		return nil, nil
	case c.reads() && slices.Contains(harmless, path):
		return nil, nil
	case strings.HasPrefix(path, "repositories/"):
		return nil, errors.New("a repository's ID cannot be checked against scope.repositories; ask for the same under /repos/OWNER/NAME")
	case !strings.HasPrefix(path, "repos/"):
		return nil, errors.New("it could reach repositories outside scope.repositories; use the calls under /repos/OWNER/NAME")
	}
	if err := s.checkRepository(segments[1:]); err != nil {
		return nil, err
	}
	return nil, checkWithin(c, strings.ToLower(segments[1]), strings.ToLower(strings.Join(segments[3:], "/")))
}

// checkWithin refuses a call under one repository's path that reaches beyond it.
func checkWithin(c Call, owner, rest string) error {
	part, _, _ := strings.Cut(rest, "/")
	if !slices.Contains(named, part) && !plainPattern.MatchString(strings.NewReplacer("%5b", "", "%5d", "").Replace(rest)) { // as in "name[bot]"
		return errors.New("its path has an encoded or unusual character where none is needed, which could hide what it does")
	}
	if part == "compare" || strings.HasPrefix(rest, "dependency-graph/compare") {
		refs, err := url.PathUnescape(strings.TrimPrefix(rest, "compare/"))
		for ref := range strings.SplitSeq(refs, "..") {
			if err != nil || strings.ContainsAny(strings.TrimPrefix(strings.TrimPrefix(ref, "."), owner+":"), ":%") {
				return errors.New("it compares with another repository; name refs of this one, with no OWNER: before them")
			}
		}
	}
	for _, e := range escapes {
		if !c.reads() && e.path.MatchString(rest) {
			return errors.New(e.why + ", which scope.repositories rules out")
		}
	}
	return nil
}
