package harness

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/url"
	"os"
	"testing"
)

// Visit gets a preview's URL from the appliance, since only browsers resolve
// names under localhost by themselves.
func (a *Appliance) Visit(t testing.TB, link string) (status int, body string) {
	t.Helper()
	target := Must(url.Parse(link))(t)
	req := Must(http.NewRequestWithContext(t.Context(), http.MethodGet, a.Endpoint+target.RequestURI(), nil))(t)
	req.Host = target.Host
	roots := x509.NewCertPool()
	if a.caFile != "" {
		roots.AppendCertsFromPEM(Must(os.ReadFile(a.caFile))(t))
	}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: target.Hostname(), MinVersion: tls.VersionTLS12}}
	resp, err := (&http.Client{Transport: transport}).Do(req)
	Check(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(Must(io.ReadAll(resp.Body))(t))
}
