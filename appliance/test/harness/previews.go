package harness

import (
	"io"
	"net/http"
	"net/url"
	"testing"
)

// Visit gets a preview's URL from the appliance, since only browsers resolve
// names under localhost by themselves.
func (a *Appliance) Visit(t testing.TB, link string) (status int, body string) {
	t.Helper()
	target := Must(url.Parse(link))(t)
	req := Must(http.NewRequestWithContext(t.Context(), http.MethodGet, a.Endpoint+target.RequestURI(), nil))(t)
	req.Host = target.Host
	resp, err := http.DefaultClient.Do(req)
	Check(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(Must(io.ReadAll(resp.Body))(t))
}
