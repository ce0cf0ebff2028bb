// Package console serves the web console's files. The console runs in the
// browser and calls only the public API, so nothing here has any authority.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

// Path is where the console is served.
const Path = "/console/"

// static also holds static/xterm, if vendor.sh has run.
//
//go:embed static
var static embed.FS

// policy lets the page load only its own files, call only its own origin, and
// parse no string as HTML. Styles can be inline because xterm.js writes its
// own; they can fetch nothing from elsewhere.
const policy = "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; style-src 'self' 'unsafe-inline'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes are fixed, since a host's mime.types can differ and browsers
// refuse a module of the wrong type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
	".txt":  "text/plain; charset=utf-8",
}

// Mount serves the console under Path, sends a browser that asks for / there,
// and leaves every other request to next.
func Mount(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, ours := strings.CutPrefix(r.URL.Path, Path)
		switch {
		case ours:
			serve(w, r, name)
		case r.URL.Path+"/" == Path, r.URL.Path == "/" && reads(r) && strings.Contains(r.Header.Get("Accept"), "text/html"):
			http.Redirect(w, r, Path, http.StatusFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func reads(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func serve(w http.ResponseWriter, r *http.Request, name string) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// A preview is a guest's page, and can be on the same site.
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Origin-Agent-Cluster", "?1")
	if !reads(r) {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "Ingle: the console's files can only be read; the API is under /v1", http.StatusMethodNotAllowed)
		return
	}
	if name == "" {
		name = "index.html"
	}
	content, err := fs.ReadFile(static, "static/"+name)
	contentType, known := contentTypes[path.Ext(name)]
	if err != nil || !known {
		http.Error(w, "Ingle: the console has no such file; it starts at "+Path, http.StatusNotFound)
		return
	}
	header.Set("Content-Type", contentType)
	// Browsers ask each time, so an upgrade never leaves them a mix of versions.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
