package deploy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/mail"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestAWS(t *testing.T) {
	t.Parallel()
	m := open(t, "aws")
	m.test(t, "aws_ebs_volume.data", "aws_secretsmanager_secret.master_key[0]")
	boot(t, m, mockAWS(t), perBootScript(t, m), "s3", ebsDevice).check(t)
}

const ebsDevice = "/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_vol0abc"

// perBootScript returns what cloud-init would run of the user data that a module's tests exported.
func perBootScript(t *testing.T, m module) string {
	message := harness.Must(mail.ReadMessage(strings.NewReader(read(t, m.dir, "user-data"))))(t)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	harness.Check(t, err)
	part := harness.Must(multipart.NewReader(message.Body, params["boundary"]).NextPart())(t)
	harness.Equal(t, "the part's type", part.Header.Get("Content-Type"), "text/x-shellscript-per-boot")
	return string(harness.Must(io.ReadAll(part))(t))
}

var role = aws.Credentials{AccessKeyID: "the-id", SecretAccessKey: token + "/key", SessionToken: token}

func mockAWS(t *testing.T) *cloud {
	c := newCloud(t, "https://secretsmanager.eu-west-1.amazonaws.com", "https://s3.eu-west-1.amazonaws.com")
	c.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, r *http.Request) {
		harness.Equal(t, "the session's length", r.Header.Get("X-aws-ec2-metadata-token-ttl-seconds"), "60")
		fmt.Fprint(w, token)
	})
	for name, body := range map[string]string{
		"{$}":  "host",
		"host": fmt.Sprintf(`{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": %q, "Token": %q}`, role.AccessKeyID, role.SecretAccessKey, role.SessionToken),
	} {
		c.HandleFunc("GET /latest/meta-data/iam/security-credentials/"+name, func(w http.ResponseWriter, r *http.Request) {
			harness.Equal(t, "the session", r.Header.Get("X-aws-ec2-metadata-token"), token)
			fmt.Fprint(w, body)
		})
	}
	c.HandleFunc("GET /"+object, func(w http.ResponseWriter, r *http.Request) {
		// S3 reads a bare plus as a space.
		harness.Equal(t, "the object's path", r.RequestURI, "/"+strings.ReplaceAll(object, "+", "%2B"))
		verify(t, r, "s3")
		fmt.Fprint(w, content)
	})
	c.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) { secretsManager(t, c, w, r) })
	return c
}

func secretsManager(t *testing.T, c *cloud, w http.ResponseWriter, r *http.Request) {
	harness.Equal(t, "the content's type", r.Header.Get("Content-Type"), "application/x-amz-json-1.1")
	var in map[string]string
	harness.Equal(t, "the body's error", json.Unmarshal(verify(t, r, "secretsmanager"), &in), nil)
	name := path.Base(in["SecretId"])
	value, ok := c.values[name]
	out := map[string]any{"ARN": in["SecretId"]}
	switch action := r.Header.Get("X-Amz-Target"); {
	case c.gone[name], action == "secretsmanager.GetSecretValue" && !ok:
		w.WriteHeader(http.StatusBadRequest)
		out = map[string]any{"__type": "ResourceNotFoundException", "Message": "no such secret or value"}
	case action == "secretsmanager.GetSecretValue":
		out["SecretString"] = value
	case action == "secretsmanager.PutSecretValue":
		// The SDKs add this token, and the API demands it.
		harness.Equal(t, "the request token's length", len(in["ClientRequestToken"]), 36)
		c.values[name] = in["SecretString"]
	default:
		harness.Equal(t, "the action", action, "secretsmanager.DescribeSecret")
	}
	_ = json.NewEncoder(w).Encode(out)
}

// verify compares a request's signature with that of AWS's own signer, and returns its body.
func verify(t *testing.T, r *http.Request, service string) []byte {
	body, _ := io.ReadAll(r.Body) // a short one fails below
	digest := fmt.Sprintf("%x", sha256.Sum256(body))
	harness.Equal(t, "the digest", r.Header.Get("X-Amz-Content-Sha256"), digest)
	when, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	harness.Equal(t, "the date is now", time.Since(when).Abs() < time.Minute, true)

	again := &http.Request{Method: r.Method, URL: r.URL, Host: r.Host, Header: http.Header{}}
	for name, values := range r.Header {
		if name == "Content-Type" || strings.HasPrefix(name, "X-Amz-") {
			again.Header[name] = values
		}
	}
	err := v4.NewSigner().SignHTTP(r.Context(), role, again, digest, service, "eu-west-1", when, func(o *v4.SignerOptions) {
		o.DisableURIPathEscaping = service == "s3"
	})
	harness.Equal(t, "the signer's error", err, nil)
	harness.Equal(t, "the signature", r.Header.Get("Authorization"), again.Header.Get("Authorization"))
	harness.Equal(t, "the session token", r.Header.Get("X-Amz-Security-Token"), token)
	return body
}
