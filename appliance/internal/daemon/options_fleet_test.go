package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func fleetOptions() Options {
	return Options{
		Database: DatabaseOptions{URL: "postgres://me:hunter2@127.0.0.1/ingle"}, Bucket: BucketOptions{URL: "s3://ours"},
		Fleet: FleetOptions{Listen: "0.0.0.0:7071", Lease: 12 * time.Second},
	}
}

func TestAFleetsSettingsAreChecked(t *testing.T) {
	harness.Check(t, fleetOptions().checkFleet())
	for want, change := range map[string]func(*Options){
		"keep one":           func(o *Options) { o.Database.URLFile = "/url" },
		"takes the path":     func(o *Options) { o.Database = DatabaseOptions{URLFile: o.Database.URL} },
		"needs a bucket":     func(o *Options) { o.Bucket.URL = "" },
		"--bucket:":          func(o *Options) { o.Bucket.URL = "s3://me:hunter2@ours" },
		"--bucket-endpoint":  func(o *Options) { o.Bucket.Endpoint = "s3.test" },
		"--bucket-cache-mib": func(o *Options) { o.Bucket.CacheMiB = -1 },
		"--evict-after":      func(o *Options) { o.Bucket.EvictAfter = -1 },
		"--host-name":        func(o *Options) { o.Fleet.HostName = "a b" },
		"NAME=VALUE":         func(o *Options) { o.Fleet.HostLabels = []string{"gpu"} },
		"twice":              func(o *Options) { o.Fleet.HostLabels = []string{"a=1", "a=2"} },
		"label's value":      func(o *Options) { o.Fleet.HostLabels = []string{"a="} },
		"--fleet-listen":     func(o *Options) { o.Fleet.Listen = ":0" },
		"--host-lease":       func(o *Options) { o.Fleet.Lease = time.Second },
		"--fleet-address":    func(o *Options) { o.Fleet.Address = "0.0.0.0:7071" },
	} {
		opts := fleetOptions()
		change(&opts)
		if err := opts.checkFleet(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, url := range []string{
		"host=db password=hunter2", "mysql://me:hunter2@db", "postgres://me:hunter2%@db", "postgres://me:1/hunter2@db/a", "postgres://me:1?hunter2@db", "postgres://me:1#hunter2@db",
	} {
		if _, err := (DatabaseOptions{URL: url}).read(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestTheDatabasesURLIsReadAsEditorsSaveIt(t *testing.T) {
	url, file := fleetOptions().Database.URL, DatabaseOptions{URLFile: filepath.Join(t.TempDir(), "url")}
	wide := harness.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(url + "\r\n"))(t)
	for _, content := range []string{url, "\ufeff" + url + " \r\n\r\n", wide} {
		harness.Check(t, os.WriteFile(file.URLFile, []byte(content), 0o600))
		harness.Equal(t, "the URL", harness.Must(file.read())(t).String(), url)
	}
	for _, content := range []string{"", "# production\n" + url} {
		harness.Check(t, os.WriteFile(file.URLFile, []byte(content), 0o600))
		_, err := file.read()
		refused(t, err, "not one line")
	}
}

func TestAHostsNameAndAddressHaveDefaults(t *testing.T) {
	for _, hostname := range []string{"", "a.example.com", "-é (none)", store.DefaultTeam, strings.Repeat("x", 300)} {
		harness.Check(t, api.CheckName(nameFromHostname(hostname)))
	}
	opts := fleetOptions()
	file := filepath.Join(t.TempDir(), "url")
	harness.Check(t, os.WriteFile(file, []byte("\ufeff"+opts.Database.URL+"?user=me@corp\r\n"), 0o600))
	opts.Database = DatabaseOptions{URLFile: file}
	harness.Equal(t, "by the route", harness.Must(opts.fleetAddress(t.Context()))(t), "127.0.0.1:7071")
	opts.Fleet.Listen = "127.0.0.2:1"
	harness.Equal(t, "by the listener", harness.Must(opts.fleetAddress(t.Context()))(t), "127.0.0.2:1")
	opts.Fleet.Address = "a.test:2"
	harness.Equal(t, "as given", harness.Must(opts.fleetAddress(t.Context()))(t), "a.test:2")
}
