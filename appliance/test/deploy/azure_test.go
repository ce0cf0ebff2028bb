package deploy

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestAzure(t *testing.T) {
	t.Parallel()
	m := open(t, "azure")
	m.test(t, "azurerm_key_vault.host", "azurerm_managed_disk.data")
	harness.Contains(t, "az, before a replacement", read(t, m.bin, "az.log"), "vm deallocate --ids /subscriptions/", "/virtualMachines/ingle\n")

	c := mockAzure(t)
	checkLoader(t, m, c)
	script := harness.Must(base64.StdEncoding.DecodeString(read(t, m.dir, "user-data")))(t)
	boot(t, m, c, string(script), "az", "/dev/disk/azure/scsi1/lun0").check(t)
}

// checkLoader runs the custom data's script, which has to run the user data.
func checkLoader(t *testing.T, m module, c *cloud) {
	text := harness.Must(base64.StdEncoding.DecodeString(read(t, m.dir, "custom-data")))(t)
	harness.Equal(t, "cloud-init knows the format", strings.HasPrefix(string(text), "#cloud-config\n"), true)
	var config struct {
		Files [1]struct{ Path, Content string } `yaml:"write_files"`
	}
	harness.Check(t, yaml.Unmarshal(text, &config))
	harness.Equal(t, "the loader's directory", filepath.Dir(config.Files[0].Path), "/var/lib/cloud/scripts/per-boot")
	harness.Check(t, os.WriteFile(filepath.Join(m.dir, "loader"), []byte(c.override(t, config.Files[0].Content)), 0o700))

	c.HandleFunc("GET /metadata/instance/compute/userData", func(w http.ResponseWriter, r *http.Request) {
		harness.Equal(t, "the request", r.Header.Get("Metadata")+" "+r.URL.RawQuery, "true api-version=2021-01-01&format=text")
		fmt.Fprint(w, base64.StdEncoding.EncodeToString([]byte(`printf %s 'the user data\n'`)))
	})
	succeed(t, m.command("shellcheck", "loader"))
	harness.Equal(t, "what the loader ran", succeed(t, m.command("sh", "loader")), `the user data\n`)
}

func mockAzure(t *testing.T) *cloud {
	c := newCloud(t, "https://ours.vault.azure.net", "https://yours.vault.azure.net", "https://acme.blob.core.windows.net")
	c.HandleFunc("GET /metadata/identity/oauth2/token", func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		harness.Equal(t, "the request", r.Header.Get("Metadata")+" "+query.Get("api-version")+" "+query.Get("client_id"), "true 2018-02-01 the-client")
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer"}`, token+"@"+query.Get("resource"))
	})
	vault := func(pattern string, f func(name string, r *http.Request) (value string, found bool)) {
		c.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			harness.Equal(t, "the credential", r.Header.Get("Authorization"), "Bearer "+token+"@https://vault.azure.net")
			harness.Equal(t, "the query", r.URL.RawQuery, "api-version=7.4")
			if value, found := f(r.PathValue("name"), r); found {
				_ = json.NewEncoder(w).Encode(map[string]string{"value": value})
				return
			}
			answer(http.StatusNotFound, `{"error":{"code":"SecretNotFound","message":"no such secret"}}`)(w, r)
		})
	}
	vault("GET /secrets/{name}", func(name string, _ *http.Request) (string, bool) {
		value, ok := c.values[name]
		return value, ok
	})
	vault("GET /deletedsecrets/{name}", func(name string, _ *http.Request) (string, bool) { return "", c.gone[name] })
	vault("PUT /secrets/{name}", func(name string, r *http.Request) (string, bool) {
		harness.Equal(t, "the content's type", r.Header.Get("Content-Type"), "application/json")
		var in map[string]string
		harness.Equal(t, "the body's error", json.NewDecoder(r.Body).Decode(&in), nil)
		c.values[name] = in["value"]
		return in["value"], true
	})
	c.HandleFunc("GET /"+object, func(w http.ResponseWriter, r *http.Request) {
		harness.Equal(t, "the credential", r.Header.Get("Authorization"), "Bearer "+token+"@https://storage.azure.com/")
		harness.Equal(t, "the version takes tokens", r.Header.Get("X-Ms-Version") >= "2017-11-09", true)
		fmt.Fprint(w, content)
	})
	return c
}
