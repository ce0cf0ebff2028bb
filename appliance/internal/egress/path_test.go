package egress

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

var pathCases = []struct {
	prefix, path string
	want         bool
}{
	{"/a", "/a", true},
	{"/a", "/a/", true},
	{"/a/", "/a", true},
	{" /a/b ", "/a/b/c//d", true},
	{"/a", "/%61/b", true},
	{"/a", "/a/.git/x..y/v1...v2;p=1", true},
	{"/a", "/a/100%25", true},
	{"/é", "/%C3%A9/x", true},
	{"/", "/@scope%2fname", true},
	{"/npm", "/npm/@scope%2fname", true},
	{"/@scope%2Fname", "/@scope%2fname/1.0.0", true},

	{"/a", "/ab", false},
	{"/a", "/A", false},
	{"/a", "//a", false},
	{"/a", "*", false},
	{"/a", "/%61/%", false},
	{"/a", "/a;x/b", false},
	{"/a/b", "/a", false},
	{"/a/b", "/a%2fb", false},
	{"/@scope", "/@scope%2fname", false},
	{"/a", "/b/../a", false},
	{"/a", "/a/..", false},
	{"/a", "/a/./b", false},
	{"/a", "/a/../b", false},
	{"/a", "/a/%2e%2E/b", false},
	{"/a", "/a/.%2e/b", false},
	{"/a", "/a/..%2fb", false},
	{"/a", "/a/x%2f..%2f..%2fb", false},
	{"/a", "/a/..%5cb", false},
	{"/a", `/a/..\b`, false},
	{"/a", "/a/..;/b", false},
	{"/a", "/a/..%3bx=1/b", false},
	{"/a", "/a/..%3f", false},
	{"/a", "/a/..%00x/b", false},
	{"/a", "/a/..%20/b", false},
	{"/a", "/a/.%09./b", false},
	{"/a", "/a/%252e%252e/b", false},
	{"/a", "/a/%25%32%65%25%32%65/b", false},
	{"/a", "/a/%25252525252e%25252525252e/b", false},
	{"/a", "/a/%25u002e%25u002e/b", false},
	{"/a", "/a/%c0%ae%c0%ae/b", false},
	{"/a", "/a/%ef%bc%8e%ef%bc%8e/b", false},
}

func TestPrefixCovers(t *testing.T) {
	for _, tc := range pathCases {
		prefix, err := parsePrefix("prefix", tc.prefix)
		if err != nil || prefix.covers(read(tc.path)) != tc.want {
			t.Errorf("%q covers %q: want %v (error %v)", tc.prefix, tc.path, tc.want, err)
		}
	}
}

// FuzzPrefixCovers reads each covered path as several kinds of server would.
func FuzzPrefixCovers(f *testing.F) {
	for _, tc := range pathCases {
		f.Add(tc.path)
	}
	steps := []func(string) string{
		func(p string) string {
			if decoded, err := url.PathUnescape(p); err == nil {
				return decoded
			}
			return p
		},
		func(p string) string { return strings.ReplaceAll(p, `\`, "/") },
		func(p string) string {
			segments := strings.Split(p, "/")
			for i := range segments {
				segments[i], _, _ = strings.Cut(segments[i], ";")
			}
			return strings.Join(segments, "/")
		},
	}
	f.Fuzz(func(t *testing.T, sent string) {
		if !(pathPrefix{"a"}).covers(read(sent)) {
			return
		}
		for _, server := range [][]int{{0}, {0, 0}, {0, 1}, {2, 0}, {0, 2}, {0, 0, 1, 2}} {
			read := sent
			for _, step := range server {
				read = steps[step](read)
			}
			if !strings.HasPrefix(path.Clean(read)+"/", "/a/") {
				t.Errorf("/a covers %q, which a server can read as %q", sent, path.Clean(read))
			}
		}
	})
}

func TestCleanPath(t *testing.T) {
	for sent, want := range map[string]string{
		"/a/../b": "/b", "/a/%2e%2E/b": "/b", "/a/./b/.": "/a/b/", "/../..": "/", "/a//../b": "/a/b", "*": "*",
		"/a/..;/b": "/a/..;/b", "/a/..%2fb": "/a/..%2fb", "/a//b%2F/": "/a//b%2F/",
	} {
		if got := CleanPath(sent); got != want {
			t.Errorf("%q: got %q, want %q", sent, got, want)
		}
	}
}

func TestAPrefixThatDeniesCoversEveryReading(t *testing.T) {
	prefix := pathPrefix{"admin", "Keys"}
	for want, paths := range map[bool][]string{
		true: {
			"/admin/keys", "/ADMIN/keys/1", "//admin///keys", "/admin%2fkeys", "/%2561dmin/keys", `/admin\keys`, "/admin;v=1/keys",
			"/admin./keys%20", "/x/../admin/keys", "/x/..;/y", "/admin/keys%00x", "/admin/%ff",
		},
		false: {"/admin", "/admin/keysets", "/x/admin/keys", "/"},
	} {
		for _, path := range paths {
			if prefix.mayCover(read(path)) != want {
				t.Errorf("%q: want %v", path, want)
			}
		}
	}
}

// FuzzCleanPath holds a cleaned path to the library's reading of it.
func FuzzCleanPath(f *testing.F) {
	for _, tc := range pathCases {
		f.Add(tc.path)
	}
	f.Fuzz(func(t *testing.T, sent string) {
		clean := CleanPath(sent)
		if CleanPath(clean) != clean {
			t.Errorf("%q gives %q, which is not clean", sent, clean)
		}
		plain := strings.HasPrefix(sent, "/") && !strings.Contains(sent, "%") && !strings.Contains(sent, "//")
		if plain && path.Clean(clean) != path.Clean(sent) {
			t.Errorf("%q gives %q, want %q", sent, clean, path.Clean(sent))
		}
		if a := (pathPrefix{"a"}); a.covers(read(sent)) && !a.mayCover(read(sent)) {
			t.Errorf("%q is surely under /a, but not possibly", sent)
		}
	})
}

func FuzzSuggestPrefix(f *testing.F) {
	for _, seed := range []string{"/a/b", "/a//b", "/a*/b", "/" + strings.Repeat("abc/", 100)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil || MayClimb(u.EscapedPath()) {
			return
		}
		if text := suggestPrefix(u.EscapedPath()); text != "" {
			if prefix, err := parsePrefix("prefix", text); err != nil || !prefix.covers(read(u.EscapedPath())) {
				t.Errorf("the suggestion %q does not cover %q (error %v)", text, u.EscapedPath(), err)
			}
		}
	})
}
