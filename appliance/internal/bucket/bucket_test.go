package bucket

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
)

// These tests script a server's answers. Those of package parcel use the client on SeaweedFS.
func TestMain(m *testing.M) {
	buckettest.Setenv()
	m.Run()
}

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return dial(t, server.URL)
}

func dial(t *testing.T, endpoint string) *Client {
	t.Helper()
	b, err := Open(t.Context(), Config{URL: "s3://name/a/b/", Folder: "id", Endpoint: endpoint, Patience: 600 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func TestCheckURL(t *testing.T) {
	for _, good := range [][2]string{{"s3://name"}, {"s3://my.name-1/"}, {"s3://name/a/b_c.d/", "https://s3.example.com:9000/base"}} {
		if err := CheckURL(good[0], good[1]); err != nil {
			t.Errorf("%q: %v", good, err)
		}
	}
	for _, bad := range [][2]string{
		{""}, {"name"}, {"s3://"}, {"https://name"}, {"s3://id:hunter2@name"}, {"s3://name//a"}, {"s3://name/../a"}, {"s3://name/a b"}, {"s3://name/a\n"},
		{"s3://name/" + strings.Repeat("a", 512)}, {"s3://name", "example.com"}, {"s3://name", "http://"}, {"s3://name", "http://id:hunter2@example.com"},
		{"s3://name", "http://example.com?hunter2"}, {"s3://name", "ftp://example.com"},
	} {
		if err := CheckURL(bad[0], bad[1]); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestSettings(t *testing.T) {
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	if _, err := Open(t.Context(), Config{URL: "s3://name"}); err == nil || !strings.Contains(err.Error(), "AWS_REGION") {
		t.Errorf("with no region and no endpoint: %v", err)
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL.Path, " ", strings.Split(r.Header.Get("Authorization"), "/")[2])
	}))
	defer server.Close()
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_CA_BUNDLE", bundle)
	for setting, region := range map[string]string{"": "us-east-1", "eu-west-3": "eu-west-3"} {
		t.Setenv("AWS_REGION", setting)
		if got, err := dial(t, server.URL).Get(t.Context(), "key", 100); string(got) != "/name/a/b/id/key "+region {
			t.Errorf("with AWS_REGION=%s: %q, %v", setting, got, err)
		}
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	if _, err := dial(t, server.URL).Get(t.Context(), "key", 100); !errors.Is(err, errNoCredentials) {
		t.Errorf("with no credentials: %v", err)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		status     int
		code, want string
		attempts   int32
	}{
		{404, "NoSuchKey", ErrNoObject.Error(), 1},
		{404, "NoSuchBucket", ErrNoBucket.Error(), 1},
		{404, "", "Not Found", 1},
		{403, "InvalidAccessKeyId", ErrDenied.Error(), 1},
		{301, "PermanentRedirect", "AWS_REGION", 1},
		{503, "SlowDown", "SlowDown", maxAttempts},
	} {
		var attempts atomic.Int32
		b := serve(t, func(w http.ResponseWriter, r *http.Request) {
			attempts.Add(1)
			buckettest.Refusal(c.status, c.code)(w, r)
		})
		_, err := b.Get(t.Context(), "key", 100)
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "s3://name/a/b/id/key") || attempts.Load() != c.attempts {
			t.Errorf("%d %s: %v after %d attempts", c.status, c.code, err, attempts.Load())
		}
		if count, last := b.Failures(); (c.code == "NoSuchKey") != (count == 0 && last == nil) {
			t.Errorf("%d %s: %d failures, the last %v", c.status, c.code, count, last)
		}
	}
}

func TestBodyThatIsCutOrSlow(t *testing.T) {
	var attempts atomic.Int32
	b := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "8")
		cut := attempts.Add(1) == 1
		for i := range 8 {
			fmt.Fprint(w, i)
			w.(http.Flusher).Flush()
			if cut {
				return
			}
			time.Sleep(100 * time.Millisecond) // longer in all than the client's patience
		}
	})
	if got, err := b.Get(t.Context(), "key", 100); string(got) != "01234567" || attempts.Load() != 2 {
		t.Errorf("%q, %v after %d attempts", got, err, attempts.Load())
	}
}

func TestListGoesThroughPages(t *testing.T) {
	b := serve(t, func(w http.ResponseWriter, r *http.Request) {
		page := `<IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken><CommonPrefixes><Prefix>a/b/id/f/sub/</Prefix></CommonPrefixes>`
		if r.FormValue("continuation-token") == "next" {
			page = `<Contents><Key>a/b/id/f/key</Key><Size>3</Size></Contents>`
		}
		fmt.Fprint(w, "<ListBucketResult>", page, "</ListBucketResult>")
	})
	var got []Entry
	err := b.List(t.Context(), "f/", func(page []Entry) error { got = append(got, page...); return nil })
	if err != nil || !slices.Equal(got, []Entry{{"sub/", 0}, {"key", 3}}) {
		t.Errorf("%v, %v", got, err)
	}
}

func TestDeleteThatIsRefusedInPart(t *testing.T) {
	b := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, `<DeleteResult><Error><Key>k</Key><Code>AccessDenied</Code></Error></DeleteResult>`)
	})
	if err := b.Delete(t.Context(), "f/", []Entry{{Name: "k"}}); !errors.Is(err, ErrDenied) {
		t.Error(err)
	}
}
