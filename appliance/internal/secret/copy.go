package secret

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// bucketHost matches the host of an S3 request whose path has no bucket.
var bucketHost = regexp.MustCompile(`^(.+)(\.s3[.-].*)$`)

// checkOtherPaths holds to the secret's hosts and scope the paths that a copy or
// a move names in a header, as S3 and WebDAV have them do.
func (g Grant) checkOtherPaths(c Call) error {
	for name, values := range c.Header {
		for _, value := range values {
			other, names := c.other(name, value)
			if names && (!g.Covers(other.Destination) || !g.plan.scope.filter.Admits(other.Method, other.Path)) {
				return fmt.Errorf("its %s names something outside the secret's hosts or scope", name)
			}
		}
	}
	return nil
}

// other returns what a header has the upstream act on, if it names anything.
// What cannot be read comes back with no destination.
func (c Call) other(name, value string) (Call, bool) {
	path, _, _ := strings.Cut(value, "?")
	switch FoldHeader(name) {
	case "X-Amz-Copy-Source", "X-Goog-Copy-Source":
		// SDKs escape the slashes of a key, or do not.
		c.Method, c.Path = http.MethodGet, "/"+strings.TrimPrefix(escapedSlash.Replace(path), "/")
		if host := bucketHost.FindStringSubmatch(c.Host); host != nil {
			bucket, key, _ := strings.Cut(c.Path[1:], "/")
			c.Host, c.Path = bucket+host[2], "/"+key
		}
	case "X-Amz-Rename-Source":
		c.Path = "/" + strings.TrimPrefix(escapedSlash.Replace(path), "/")
	case "Destination":
		if c.Method != "COPY" && c.Method != "MOVE" {
			return c, false
		}
		u, err := url.Parse(path)
		if err != nil || u.Host != "" && !c.Is(u.Hostname()) {
			return Call{}, true
		}
		c.Path = u.EscapedPath()
	default:
		return c, false
	}
	return c, true
}

var escapedSlash = strings.NewReplacer("%2F", "/", "%2f", "/")

// FoldHeader returns a header's name as servers behind CGI read it, to whom an
// underscore is a hyphen.
func FoldHeader(name string) string {
	return http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
}
