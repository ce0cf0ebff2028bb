package systemd

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const (
	volume    = "/dev/disk/by-id/virtio-data"
	bootstrap = "/srv/cloud/bootstrap.sh"
)

// makeDisks returns a directory with what outlives a host: a blank volume, and
// a disk that stands for the cloud, which hosts have at /srv/cloud.
func makeDisks(t *testing.T) string {
	t.Helper()
	deb := os.Getenv("INGLE_TEST_DEB")
	if deb == "" {
		t.Fatal("INGLE_TEST_DEB names no package; run `make test-systemd`")
	}
	dir, content := t.TempDir(), t.TempDir()
	files := map[string][]byte{"noise": make([]byte, 5<<20)}
	_, _ = mathrand.NewChaCha8([32]byte{}).Read(files["noise"]) // never fails
	for name, source := range map[string]string{
		"bootstrap.sh": "../../../examples/deploy/bootstrap.sh", "cloud": "testdata/cloud", "ingle.deb": deb,
		"firecracker": harness.Must(exec.LookPath("firecracker"))(t), "jailer": harness.Must(exec.LookPath("jailer"))(t),
	} {
		files[name] = harness.Must(os.ReadFile(source))(t)
	}
	files["bootstrap.env"] = fmt.Appendf(nil, "DATA_DEVICE=%s\nPACKAGE_URL=bucket://ingle.deb\nPACKAGE_SHA256=%x\nTLS_NAMES='ingle.example.com %s'\nWAIT_SECONDS=120\n",
		volume, sha256.Sum256(files["ingle.deb"]), address)
	for name, data := range files {
		harness.Check(t, os.WriteFile(filepath.Join(content, name), data, 0o755))
	}
	harness.Check(t, os.Mkdir(filepath.Join(content, "secrets"), 0o700))
	if out, err := exec.Command("mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", content, filepath.Join(dir, "cloud"), "256M").CombinedOutput(); err != nil {
		t.Fatalf("mke2fs: %v\n%s", err, out)
	}
	harness.Check(t, os.WriteFile(filepath.Join(dir, "data"), nil, 0o600))
	harness.Check(t, os.Truncate(filepath.Join(dir, "data"), 16<<30))
	return dir
}

// newInstance boots a host with what a cloud module writes, and with
// Firecracker, which the lab cannot download.
func newInstance(t *testing.T, disks string) *host {
	t.Helper()
	h := launch(t, disks)
	h.sh(t, "cd /srv/cloud; install -Dt /etc/ingle cloud; cp bootstrap.env /etc/ingle; cp firecracker jailer /usr/local/bin")
	return h
}

// bootstrapWith returns a command that runs the script once with other settings.
func bootstrapWith(settings string) string {
	return fmt.Sprintf(`trap 'cp /srv/cloud/bootstrap.env /etc/ingle' EXIT; echo '%s' >>/etc/ingle/bootstrap.env; %s`, settings, bootstrap)
}

// ownCertificate returns a self-signed certificate for the host, and its key.
func ownCertificate(t *testing.T) (cert, key string) {
	t.Helper()
	private := harness.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{NotAfter: time.Now().AddDate(0, 0, 1), IPAddresses: []net.IP{net.ParseIP(address)}}
	der := harness.Must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))(t)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: harness.Must(x509.MarshalPKCS8PrivateKey(private))(t)}))
}
