package image

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestATokenLogin(t *testing.T) {
	r := newRegistry(t)
	img, err := random.Image(10, 1)
	check(t, err)
	ref := r.push("private:1", img)
	r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
		switch user, password, _ := req.BasicAuth(); {
		case req.URL.Path == "/token" && user == "robot" && password == "right-password":
			fmt.Fprint(w, `{"token": "granted"}`)
		case req.URL.Path == "/token":
			http.Error(w, password+" in "+req.Header.Get("Authorization"), http.StatusUnauthorized)
		case req.Header.Get("Authorization") == "Bearer granted":
			return false
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+registryHost+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		return true
	}
	pull := func(login *api.RegistryAuth) string {
		_, err := Pull(t.Context(), ref, t.TempDir(), PullOptions{Transport: r.transport, Login: login})
		return fmt.Sprint(err)
	}
	if got := pull(&api.RegistryAuth{Username: "robot", Password: "right-password"}); got != "<nil>" {
		t.Errorf("the right password gives %s", got)
	}
	if got := pull(nil); !strings.Contains(got, "log in with registry_auth") {
		t.Errorf("no login gives %s", got)
	}
	if got := pull(&api.RegistryAuth{Username: "robot", Password: "wrong-password"}); !strings.Contains(got, "check registry_auth") ||
		!strings.Contains(got, "[redacted] in Basic [redacted]") {
		t.Errorf("a wrong password that the registry echoes gives %s", got)
	}
}

type countingTransport struct{ sent int }

func (c *countingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	c.sent++
	return nil, http.ErrNotSupported
}

func TestALoginIsNotSentInClearText(t *testing.T) {
	for url, want := range map[string]int{"http://10.0.0.1/v2/": 0, "http://registry.local/v2/": 0, "https://10.0.0.1/v2/": 1, "http://127.0.0.1:5000/v2/": 1} {
		req, inner := httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil), &countingTransport{}
		req.SetBasicAuth("robot", "password")
		if _, err := (encryptedOnly{inner}).RoundTrip(req); inner.sent != want { //nolint:bodyclose // there is never a response
			t.Errorf("%s: sent %d requests, with the error %v", url, inner.sent, err)
		}
	}
}
