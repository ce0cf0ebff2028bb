package identity

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func certificate(t *testing.T, name string) string {
	public, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{Organization: []string{"Ingle"}, CommonName: name}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// The hashes are those that OpenSSL 3 prints for these subjects.
const hashOfCA, hashOfOdd = "89120ce1", "d6f90bcd"

func TestSubjectHashIsOpenSSLs(t *testing.T) {
	for name, want := range map[string]string{"CA": hashOfCA, "ca ": hashOfCA, "  Ünïcode \t& CO  ": hashOfOdd} {
		if got, _ := subjectHash(certificate(t, name)); got != want {
			t.Errorf("%q: got %s, want %s", name, got, want)
		}
	}
}

func TestTrustKeepsTheImagesRootsAndReplacesItsOwn(t *testing.T) {
	const redHat = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
	for name, image := range map[string]struct{ bundle, link, anchors string }{
		"Debian":  {bundle: bundleFile},
		"Alpine":  {bundle: bundleFile, link: "/etc/ssl/cert.pem"},
		"Red Hat": {bundle: redHat, link: "/etc/pki/tls/certs/ca-bundle.crt", anchors: anchorDirs[0]},
		"SUSE":    {bundle: "/var/lib/ca-certificates/ca-bundle.pem", link: "/etc/ssl/ca-bundle.pem", anchors: anchorDirs[1]},
		"none":    {},
	} {
		t.Run(name, func(t *testing.T) {
			root, roots := t.TempDir(), ""
			first, second := certificate(t, "CA"), certificate(t, "ca")
			want := map[string]string{addedFile: second, "/etc/ssl/certs/" + hashOfCA + ".0": second, "/etc/ssl/certs/" + hashOfCA + ".1": ""}
			if image.bundle != "" {
				roots = certificate(t, "public")
				check(t, replace(root+image.bundle, roots))
				want[image.bundle] = roots + second
			}
			if image.link != "" {
				check(t, os.MkdirAll(filepath.Dir(root+image.link), 0o755))
				check(t, os.Symlink(root+image.bundle, root+image.link))
				want[image.link] = roots + second
			}
			if image.anchors != "" {
				check(t, os.MkdirAll(root+image.anchors, 0o755))
				want[image.anchors+"/ingle.pem"] = second
			}
			want[bundleFile] = roots + second
			want[sourceDir+"/company.crt"], want[sourceDir+"/ingle-added-0.crt"], want[sourceDir+"/ingle-added-1.crt"] = "kept", second, ""
			check(t, replace(root+sourceDir+"/company.crt", "kept"))

			check(t, trust(root, []string{first, second}))
			check(t, trust(root, []string{second}))
			for path, content := range want {
				if got, _ := os.ReadFile(root + path); string(got) != content {
					t.Errorf("%s holds\n%s\nwant\n%s", path, got, content)
				}
			}
		})
	}
}

func TestTrustMendsABundleThatWasReplaced(t *testing.T) {
	root, ca, roots := t.TempDir(), certificate(t, "CA"), certificate(t, "public")
	check(t, trust(root, []string{ca}))
	check(t, replace(root+bundleFile, roots))
	for range 2 {
		check(t, trust(root, []string{ca}))
		if got, _ := os.ReadFile(root + bundleFile); string(got) != roots+ca {
			t.Errorf("the bundle holds\n%s", got)
		}
	}
}
