package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestGCP(t *testing.T) {
	t.Parallel()
	m := open(t, "gcp")
	m.test(t, "google_compute_disk.data", "google_secret_manager_secret.master_key")
	boot(t, m, mockGCP(t), read(t, m.dir, "user-data"), "gs", "/dev/disk/by-id/google-ingle-data").check(t)
}

func mockGCP(t *testing.T) *cloud {
	c := newCloud(t, "https://secretmanager.googleapis.com", "https://storage.googleapis.com")
	c.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", func(w http.ResponseWriter, r *http.Request) {
		harness.Equal(t, "Metadata-Flavor", r.Header.Get("Metadata-Flavor"), "Google")
		fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3599, "token_type": "Bearer"}`, token)
	})
	handle := func(pattern string, f http.HandlerFunc) {
		c.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			harness.Equal(t, "the credential", r.Header.Get("Authorization"), "Bearer "+token)
			f(w, r)
		})
	}
	type payload struct {
		Data []byte `json:"data"`
	}
	notFound := answer(http.StatusNotFound, "{\n  \"error\": {\n    \"code\": 404,\n    \"message\": \"no such secret or version\",\n    \"status\": \"NOT_FOUND\"\n  }\n}\n")

	handle("GET /v1/projects/{project}/secrets/{name}/versions/latest:access", func(w http.ResponseWriter, r *http.Request) {
		value, ok := c.values[r.PathValue("name")]
		if !ok {
			notFound(w, r)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]payload{"payload": {[]byte(value)}})
	})
	handle("GET /v1/projects/p/secrets/{name}/versions", func(w http.ResponseWriter, r *http.Request) {
		if c.gone[r.PathValue("name")] {
			notFound(w, r)
			return
		}
		fmt.Fprint(w, "{}")
	})
	handle("POST /v1/projects/p/secrets/{call}", func(w http.ResponseWriter, r *http.Request) {
		name, verb, _ := strings.Cut(r.PathValue("call"), ":")
		harness.Equal(t, "the verb", verb, "addVersion")
		harness.Equal(t, "the content's type", r.Header.Get("Content-Type"), "application/json")
		var in map[string]payload
		harness.Equal(t, "the body's error", json.NewDecoder(r.Body).Decode(&in), nil)
		c.values[name] = string(in["payload"].Data)
		fmt.Fprint(w, `{"state": "ENABLED"}`)
	})
	handle("GET /storage/v1/b/{bucket}/o/{name}", func(w http.ResponseWriter, r *http.Request) {
		harness.Equal(t, "the object", r.PathValue("bucket")+"/"+r.PathValue("name")+"?"+r.URL.RawQuery, object+"?alt=media")
		fmt.Fprint(w, content)
	})
	return c
}
