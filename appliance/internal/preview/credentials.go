package preview

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
)

// maxCookies bounds the lookups that one request can cause.
const maxCookies = 4

// keyHeaders are those in which some route of the appliance takes a key or a token.
var keyHeaders = []string{"Authorization", "X-API-Key", "X-Access-Token"}

// cookieName has the prefix that keeps a sibling's page from setting it, where
// browsers allow that.
func (s Site) cookieName() string {
	if s.secure() {
		return "__Host-" + api.ParamPreviewToken
	}
	return api.ParamPreviewToken
}

// credentials are the tokens that came with a request.
type credentials struct {
	tokens []string
	// linked is the one from the query.
	linked string
	// foreign says that a cookie was passed over, since another origin's page made the request.
	foreign bool
}

// takeCredentials removes from a request all that a guest must not see, and
// leaves the rest as it was written.
func (s Site) takeCredentials(r *http.Request, origin string) (c credentials) {
	var linked []string
	if r.URL.RawQuery, linked = take(r.URL.RawQuery, "&", api.ParamPreviewToken); len(linked) > 0 {
		c.linked, c.tokens = linked[0], linked[:1:1]
	}
	if token := r.Header.Get(api.HeaderPreviewToken); token != "" {
		c.tokens = append(c.tokens, token)
	}
	r.Header.Del(api.HeaderPreviewToken)

	rest, cookies := take(strings.Join(r.Header.Values("Cookie"), "; "), ";", s.cookieName())
	if r.Header.Del("Cookie"); rest != "" {
		r.Header.Set("Cookie", strings.TrimSpace(rest))
	}
	if c.foreign = len(cookies) > 0 && foreign(r, origin); !c.foreign {
		c.tokens = append(c.tokens, cookies[:min(len(cookies), maxCookies)]...)
	}

	// A script or a style sheet that was fetched by a link names that link when it fetches more.
	if page, query, _ := strings.Cut(r.Header.Get("Referer"), "?"); query != "" {
		if rest, found := take(query, "&", api.ParamPreviewToken); len(found) > 0 {
			r.Header.Set("Referer", strings.TrimSuffix(page+"?"+rest, "?"))
		}
	}
	for _, name := range keyHeaders {
		if text := strings.Join(r.Header.Values(name), " "); auth.Holds(text) || strings.Contains(text, tokenPrefix) {
			r.Header.Del(name)
		}
	}
	return c
}

// take splits the values of a name from the other NAME=VALUE pairs of a list.
func take(list, separator, name string) (rest string, values []string) {
	kept := slices.DeleteFunc(strings.Split(list, separator), func(pair string) bool {
		value, found := strings.CutPrefix(strings.TrimSpace(pair), name+"=")
		if found {
			values = append(values, value)
		}
		return found
	})
	return strings.Join(kept, separator), values
}

// foreign reports whether another origin's page made a request, other than by
// sending the browser here. Previews share a site, so SameSite does not tell.
func foreign(r *http.Request, origin string) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "": // a WebSocket, or no browser
		return r.Header.Get("Origin") != "" && r.Header.Get("Origin") != origin
	}
	return !navigates(r)
}

func navigates(r *http.Request) bool {
	mode := r.Header.Get("Sec-Fetch-Mode")
	return r.Method == http.MethodGet && (mode == "navigate" || mode == "" && strings.HasPrefix(r.Header.Get("Accept"), "text/html"))
}

func (s Site) cookie(r *http.Request, token string, expiry time.Time) *http.Cookie {
	cookie := &http.Cookie{
		Name: s.cookieName(), Value: token, Path: "/", MaxAge: int(time.Until(expiry).Seconds()) + 1,
		HttpOnly: true, Secure: s.secure(), SameSite: http.SameSiteLaxMode,
	}
	// In another site's frame, only a cookie that is kept for that site alone is sent.
	if r.Header.Get("Sec-Fetch-Dest") == "iframe" {
		cookie.Secure, cookie.SameSite, cookie.Partitioned = true, http.SameSiteNoneMode, true
	}
	return cookie
}

// confine keeps a guest's response from reaching beyond its own origin.
func (s Site) confine(header http.Header) {
	header.Del("Clear-Site-Data") // its cookies are the whole domain's
	header.Del("Alt-Svc")
	header.Del(api.HeaderInstallation)
	header.Del(headerDeclined)
	header.Set("Origin-Agent-Cluster", "?1")

	cookies := header.Values("Set-Cookie")
	header.Del("Set-Cookie")
	for _, cookie := range cookies {
		parts := strings.Split(cookie, ";")
		if strings.Contains(parts[0], api.ParamPreviewToken) {
			continue
		}
		attributes := slices.DeleteFunc(parts[1:], func(attribute string) bool {
			name, _, _ := strings.Cut(attribute, "=")
			return strings.EqualFold(strings.TrimSpace(name), "Domain")
		})
		header.Add("Set-Cookie", strings.Join(parts[:1+len(attributes)], ";"))
	}
}
