package secret

import (
	"net/http"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestACopyStaysWithinTheScope(t *testing.T) {
	const bucket = "b.s3.eu-west-1.amazonaws.com"
	for _, tc := range []struct {
		host, prefix, method, header string
		want                         bool
	}{
		{"store.test", "/b/mine", "PUT", "X-Amz-Copy-Source: b/mine%2Fold?versionId=1", true},
		{"store.test", "/b/mine", "PUT", "X-Amz-Copy-Source: /payroll/all.csv", false},
		{"store.test", "/b/mine", "PUT", "X_amz_copy_source: /b/mine/../all.csv", false},
		{"store.test", "/b/mine", "PUT", "X-Amz-Rename-Source: /b/theirs", false},
		{bucket, "/mine", "PUT", "X-Amz-Copy-Source: /b/mine/old", true},
		{bucket, "/mine", "PUT", "X-Amz-Copy-Source: /mine/old", false},
		{bucket, "/", "PUT", "X-Amz-Copy-Source: /payroll/all.csv", false},
		{"store.test", "/mine", "MOVE", "Destination: https://store.test/mine/new", true},
		{"store.test", "/mine", "MOVE", "Destination: /theirs", false},
		{"store.test", "/mine", "COPY", "Destination: https://other.test/mine", false},
		{"store.test", "/mine", "POST", "Destination: Paris", true},
	} {
		spec := api.SecretSpec{Hosts: []string{tc.host}, Auth: &api.SecretAuth{Type: api.AuthBearer}, Scope: &api.SecretScope{PathPrefixes: []string{tc.prefix}}}
		c := callTo(tc.host, tc.prefix+"/x", header(tc.header))
		c.Method = tc.method
		if err := must(NewGrant(holder, spec, "real")).Permits(c); (err == nil) != tc.want {
			t.Errorf("%s under %s%s: got %v", tc.header, tc.host, tc.prefix, err)
		}
	}
}

func TestAWSIsCoveredOnlyWhereItServesHTTPS(t *testing.T) {
	g := must(NewGrant(holder, api.SecretSpec{Preset: "aws"}, "AKIDEXAMPLE000000000:secret0000000000000000000000000000000000"))
	c := callTo("email-smtp.eu-west-1.amazonaws.com", "/", http.Header{})
	if c.Port = 465; g.Covers(c.Destination) {
		t.Error("TLS for mail would be read as HTTP")
	}
}
