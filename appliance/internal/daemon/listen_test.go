package daemon

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// certificateFor writes a certificate and its key to one file.
func certificateFor(t *testing.T, names ...string) string {
	cert := harness.Must(issue(&x509.Certificate{DNSNames: names, NotAfter: harness.Must(ownCA(dataDir(t.TempDir())))(t).Leaf.NotAfter}, nil))(t)
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: harness.Must(x509.MarshalPKCS8PrivateKey(cert.PrivateKey))(t)})
	path := filepath.Join(t.TempDir(), "both.pem")
	harness.Check(t, os.WriteFile(path, append(key, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})...), 0o600))
	return path
}

func TestEachNameGetsItsCertificate(t *testing.T) {
	api, wildcard := certificateFor(t, "api.example.com"), certificateFor(t, "*.example.net")
	for _, previews := range []PreviewOptions{{}, {TLSCertFile: wildcard, TLSKeyFile: wildcard}} {
		previews.URL = "https://*.example.net"
		sockets := harness.Must(listen(Options{Listen: "127.0.0.1:0", TLSCertFile: api, TLSKeyFile: api, Previews: previews}, dataDir(t.TempDir())))(t)
		for _, name := range []string{"api.example.com", "80-id.example.net"} {
			go func() {
				if conn, err := sockets.all[0].Accept(); err == nil {
					_ = conn.(*tls.Conn).Handshake()
					_ = conn.Close()
				}
			}()
			conn := harness.Must(tls.Dial("tcp", sockets.all[0].Addr().String(), &tls.Config{ServerName: name, InsecureSkipVerify: true}))(t)
			harness.Check(t, conn.ConnectionState().PeerCertificates[0].VerifyHostname(name))
			_ = conn.Close()
		}
		sockets.close()
	}
}

func TestPreviewFlagsThatCannotWork(t *testing.T) {
	cert := certificateFor(t, "*.example.org")
	for want, previews := range map[string]PreviewOptions{
		"not of the form":          {URL: "example.net"},
		"--preview-listen:":        {Listen: "nowhere"},
		"would not be used":        {URL: "https://*.example.org", TLSCertFile: cert, TLSKeyFile: cert},
		"is not for *.example.net": {URL: "https://*.example.net", Listen: "127.0.0.1:0", TLSCertFile: cert, TLSKeyFile: cert},
	} {
		if _, err := listen(Options{Listen: "127.0.0.1:0", Previews: previews}, dataDir(t.TempDir())); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
