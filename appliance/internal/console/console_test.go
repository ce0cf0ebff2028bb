package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func ask(method, target string, header ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	Mount(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })).ServeHTTP(response, request)
	return response
}

func TestItTakesOnlyItsOwnRoutes(t *testing.T) {
	const page, passedOn = "text/html,application/xhtml+xml,*/*;q=0.8", http.StatusTeapot
	for _, c := range []struct {
		method, target, accept string
		want                   int
	}{
		{"GET", "/", page, http.StatusFound},
		{"GET", "/console", "", http.StatusFound},
		{"GET", "/console/", "", http.StatusOK},
		{"HEAD", "/console/js/main.js", "", http.StatusOK},
		{"POST", "/console/", page, http.StatusMethodNotAllowed},
		{"GET", "/console/js", "", http.StatusNotFound},
		{"GET", "/console/js/", "", http.StatusNotFound},
		{"GET", "/console/absent.js", "", http.StatusNotFound},
		{"GET", "/console/js/../index.html", "", http.StatusNotFound},
		{"GET", "/", "*/*", passedOn},
		{"POST", "/", page, passedOn},
		{"GET", "/consoles", page, passedOn},
		{"GET", "/sandboxes", page, passedOn},
		{"GET", "/v1/sandboxes", page, passedOn},
	} {
		response := ask(c.method, c.target, "Accept", c.accept)
		if response.Code != c.want {
			t.Errorf("%s %s, accepting %q: got %d, want %d", c.method, c.target, c.accept, response.Code, c.want)
		}
		if to := response.Header().Get("Location"); c.want == http.StatusFound && to != Path {
			t.Errorf("%s redirects to %q", c.target, to)
		}
	}
}

func TestEveryFileIsServedUnderThePolicy(t *testing.T) {
	tags := map[string]string{}
	err := fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		target := Path + strings.TrimPrefix(name, "static/")
		response := ask("GET", target)
		if response.Code != http.StatusOK || response.Body.Len() == 0 {
			t.Errorf("%s: got %d and %d bytes", target, response.Code, response.Body.Len())
		}
		for header, want := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "Cache-Control": "no-cache",
		} {
			if got := response.Header().Get(header); got != want {
				t.Errorf("%s: %s is %q, want %q", target, header, got, want)
			}
		}
		tag := response.Header().Get("ETag")
		if other, taken := tags[tag]; taken {
			t.Errorf("%s and %s have the ETag %q", target, other, tag)
		}
		tags[tag] = target
		if again := ask("GET", target, "If-None-Match", tag); again.Code != http.StatusNotModified {
			t.Errorf("%s, asked for again: got %d", target, again.Code)
		}
		return nil
	})
	if err != nil || len(tags) == 0 {
		t.Fatalf("walked %d files: %v", len(tags), err)
	}
}
