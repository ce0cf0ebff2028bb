package image

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Registry returns the host, with any port, of the registry that ref names.
func Registry(ref string) (string, error) {
	parsed, err := parseReference(ref)
	if err != nil {
		return "", err
	}
	return strings.ToLower(parsed.Context().RegistryStr()), nil
}

// encryptedOnly keeps credentials off plain HTTP, which the registry client
// falls back to for private addresses.
type encryptedOnly struct{ http.RoundTripper }

func (t encryptedOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	addr, _ := netip.ParseAddr(r.URL.Hostname()) // a name gives the zero address
	local := addr.IsLoopback() || r.URL.Hostname() == "localhost"
	if r.URL.Scheme != "https" && !local && (r.Header.Get("Authorization") != "" || r.ContentLength != 0) {
		return nil, fmt.Errorf("registry_auth is not sent to %s in clear text; serve it over HTTPS", r.URL.Host)
	}
	return t.RoundTripper.RoundTrip(r)
}

// withoutPassword returns err without what a registry may have echoed of a login.
func withoutPassword(err error, login *api.RegistryAuth) error {
	if login == nil || login.Password == "" {
		return err
	}
	password := string(login.Password)
	basic := base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + password))
	if clean := strings.NewReplacer(basic, login.Password.String(), password, login.Password.String()).Replace(err.Error()); clean != err.Error() {
		return errors.New(clean)
	}
	return err
}
