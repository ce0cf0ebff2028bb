// Package bearer reads a request's credential. The command line links it, so it
// imports nothing of the host's.
package bearer

import (
	"net/http"
	"strings"
)

// Of returns a request's key, session or token, if it has one.
func Of(r *http.Request) string {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(key)
}
