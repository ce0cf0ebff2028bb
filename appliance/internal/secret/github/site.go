package github

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var downloadPattern = regexp.MustCompile(`^(archive|raw|tarball|zipball|releases/download|releases/latest/download)(/|$)`)

var errPage = errors.New("it is not a call to the API, git, LFS or a download, so the scope cannot be checked")

// judgeSite judges a call to the host that serves git.
func (s Scope) judgeSite(c Call, segments []string) (bodyCheck, error) {
	if len(segments) < 3 {
		return nil, errPage
	}
	// No repository's own name ends in either.
	name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(segments[1]), ".git"), ".wiki")
	if err := s.checkRepository([]string{segments[0], name}); err != nil {
		return nil, err
	}
	rest, post := strings.Join(segments[2:], "/"), c.Method == http.MethodPost
	switch {
	case rest == "info/refs" && c.reads():
		if asksToFetch(c.Query) {
			return nil, nil
		}
		return nil, s.checkWrite()
	case rest == "git-upload-pack" && post && c.Query == "":
		return nil, nil
	case rest == "info/lfs/objects/batch" && post && c.Query == "" && s.readOnly:
		return checkLFSDownload, nil
	case c.reads() && (rest == "info/lfs/locks" || downloadPattern.MatchString(rest)):
		return nil, nil
	case rest == "git-receive-pack", strings.HasPrefix(rest, "info/lfs/"):
		return nil, s.checkWrite()
	}
	return nil, errPage
}

// asksToFetch reports whether a query can be read as asking for nothing but git-upload-pack.
func asksToFetch(text string) bool {
	query, err := url.ParseQuery(text)
	return err == nil && len(query) == 1 && slices.Equal(slices.Compact(query["service"]), []string{"git-upload-pack"})
}
