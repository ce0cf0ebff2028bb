package github

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
)

func callOf(line string) Call {
	method, target, _ := strings.Cut(line, " ")
	host, target, _ := strings.Cut(target, "/")
	path, query, _ := strings.Cut(target, "?")
	return Call{strings.Replace(host, "gh", "github.com", 1), method, "/" + path, query}
}

func TestPermits(t *testing.T) {
	repositories := []string{" Acme/App.git ", "tools/*"}
	// Each call is allowed by the scopes that its letters name.
	scopes := map[string]Scope{}
	scopes["r"], _ = ParseScope(repositories, "read")
	scopes["w"], _ = ParseScope(repositories, "")
	scopes["a"], _ = ParseScope(nil, "read")
	for line, want := range map[string]string{
		"GET api.gh/repos/ACME/app":                                    "rwa",
		"GET api.gh/repos/tools/x/contents/a%2Fb":                      "rwa",
		"GET api.gh/repos/acme/app/compare/a...acme:b":                 "rwa",
		"GET api.gh/user":                                              "rwa",
		"GET api.gh/":                                                  "rwa",
		"GET corp.test/api/v3/":                                        "rwa",
		"GET corp.test/api/v3/repos/acme/app/pulls":                    "rwa",
		"GET corp.test/raw/acme/app/main/f":                            "rwa",
		"GET raw.githubusercontent.com/acme/app/main/f":                "rwa",
		"GET codeload.gh/acme/app/tar.gz/main":                         "rwa",
		"GET gh/acme/app/releases/download/v1/f":                       "rwa",
		"GET gh/acme/App.git/info/refs?service=git-upload-pack":        "rwa",
		"GET gh/acme/app.wiki.git/info/refs?%73ervice=git-upload-pack": "rwa",
		"POST gh/acme/app/git-upload-pack":                             "rwa",
		"POST corp.test/acme/app.git/info/lfs/objects/batch":           "rwa",

		"POST api.gh/repos/acme/app/issues":                                            "w",
		"POST uploads.gh/repos/acme/app/releases/1/assets":                             "w",
		"POST gh/acme/app.git/git-receive-pack":                                        "w",
		"POST gh/acme/app.git/info/lfs/locks":                                          "w",
		"GET gh/acme/app/info/refs?service=git-receive-pack":                           "w",
		"GET gh/acme/app/info/refs?service=git-upload-pack&%73ervice=git-receive-pack": "w",
		"GET gh/acme/app/info/refs?service=git-upload-pack;service=git-receive-pack":   "w",

		"GET api.gh/repos/acme/app2":                         "a",
		"GET api.gh/repos/acme%2Fapp/x":                      "a",
		"GET api.gh/repos/acme/app/compare/a...acme:other:b": "a",
		"GET api.gh/repos/acme/app/compare/a...other%3Ab":    "a",
		"GET api.gh/repositories/1":                          "a",
		"GET api.gh/search/code?q=x":                         "a",
		"GET api.gh/user/repos":                              "a",
		"POST api.gh/graphql":                                "a",
		"POST corp.test/api/graphql":                         "a",
		"GET raw.githubusercontent.com/acme/other/main/f":    "a",
		"POST gh/acme/other.git/git-upload-pack":             "a",

		"GET api.gh/repos/acme/app/contents/..%2f..%2fother": "",
		"GET api.gh/repos/acme/app/../other":                 "",
		"GET api.gh/graphql?query=mutation":                  "",
		"POST api.gh/repos/acme/app//forks":                  "",
		"POST api.gh/repos/acme/app/%66orks":                 "",
		"POST api.gh/repos/acme/app/Forks.json":              "",
		"POST api.gh/repos/acme/app/transfer/":               "",
		"POST api.gh/repos/acme/app/keys":                    "",
		"PATCH api.gh/repos/acme/app/":                       "",
		"PATCH api.gh/user":                                  "",
		"POST gh/acme/app/fork":                              "",
		"POST gh/login/oauth/access_token":                   "",
	} {
		for letter, s := range scopes {
			if err := s.Permits(callOf(line)); (err == nil) != strings.Contains(want, letter) {
				t.Errorf("%s under scope %s: got %v", line, letter, err)
			}
		}
		if err := (Scope{}).Permits(callOf(line)); err != nil {
			t.Errorf("%s with no scope: got %v", line, err)
		}
	}
}

const graphQL, lfs = "POST api.gh/graphql", "POST gh/a/b.git/info/lfs/objects/batch"

// forwarded returns the body that a read-only scope sends on.
func forwarded(line, body string) (string, error) {
	out := &http.Request{Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
	if err := (Scope{readOnly: true}).CheckBody(callOf(line), out); err != nil {
		return "", err
	}
	sent, err := io.ReadAll(out.Body)
	return string(sent), err
}

func TestCheckBody(t *testing.T) {
	for _, tc := range []struct{ line, body, want string }{
		{graphQL, `{"query":"query Q{mutation(a:\"mutation{\")}","variables":{"n":1}}`, `"variables":{"n":1}`},
		{graphQL, `{"query":"mutation{a}","query":"{a}","Query":"mutation{a}"}`, `{"query":"{a}"}`},
		{graphQL, `{"query":"query A{a} #\n\u006dutation B{b}"}`, "could write"},
		{graphQL, `{"query":"{a"}`, "not valid GraphQL"},
		{graphQL, `{"query":"` + strings.Repeat("{a", 100000) + `"}`, "15000 tokens"},
		{graphQL, `[{"query":"{a}"}]`, "one JSON object"},
		{graphQL, strings.Repeat(" ", maxBodyBytes+1), "1 MiB"},
		{lfs, `{"operation":"upload","operation":"download","objects":[]}`, `{"objects":[],"operation":"download"}`},
		{lfs, `{"operation":"upload","Operation":"download"}`, "could write"},
		{lfs, `null`, "could write"},
	} {
		if sent, err := forwarded(tc.line, tc.body); !strings.Contains(fmt.Sprint(sent, err), tc.want) {
			t.Errorf("%.60s: got %q, %v", tc.body, sent, err)
		}
	}
}

func FuzzCheckBody(f *testing.F) {
	f.Add(`{"query":"{a}","operation":"download"}`)
	f.Fuzz(func(t *testing.T, body string) {
		for _, line := range []string{graphQL, lfs} {
			if sent, err := forwarded(line, body); err == nil {
				if again, err := forwarded(line, sent); again != sent && len(sent) <= maxBodyBytes {
					t.Errorf("%q became %q, %v", sent, again, err)
				}
			}
		}
	})
}

func FuzzPermits(f *testing.F) {
	f.Add("/repos/acme/app/contents/a%2fb")
	s := Scope{repositories: []string{"acme/app"}}
	f.Fuzz(func(t *testing.T, target string) {
		decoded, err := url.PathUnescape(target)
		if err != nil || s.Permits(Call{"api.github.com", http.MethodPut, target, ""}) != nil {
			return
		}
		if clean := strings.TrimPrefix(strings.ToLower(path.Clean(decoded)), "/api/v3"); !strings.HasPrefix(clean, "/repos/acme/app/") {
			t.Errorf("%q reaches %s", target, clean)
		}
	})
}
