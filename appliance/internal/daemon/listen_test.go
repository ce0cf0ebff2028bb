package daemon

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/audit"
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

func TestCheckNamesTheSettingThatIsWrong(t *testing.T) {
	good := Options{Listen: ":7070", Fleet: FleetOptions{Lease: minLease}, OnStop: "auto", Log: LogOptions{Format: "text"}, Audit: audit.DefaultLimits}
	good.VMM, good.DataDir = "auto", "/data"
	harness.Check(t, Check(good))
	missing, other := filepath.Join(t.TempDir(), "missing"), certificateFor(t, "*.b.test")
	for flag, spoil := range map[string]func(*Options){
		"--preview-tls-cert-file": func(o *Options) {
			o.Previews = PreviewOptions{URL: "https://*.a.test", TLSCertFile: other, TLSKeyFile: other}
		},
		"--listen":          func(o *Options) { o.Listen = "" },
		"--metrics-listen":  func(o *Options) { o.MetricsListen = "9070" },
		"--tls-name":        func(o *Options) { o.TLSNames = []string{"a.test b.test"} },
		"--tls-cert-file":   func(o *Options) { o.TLSCertFile, o.TLSKeyFile = missing, missing },
		"--master-key-file": func(o *Options) { o.MasterKeyFile = missing },
		"--upstream-host":   func(o *Options) { o.UpstreamHosts = []string{"a.test"} },
		"--log-format":      func(o *Options) { o.Log.Format = "xml" },
		"--shutdown-grace":  func(o *Options) { o.ShutdownGrace = -1 },
	} {
		bad := good
		spoil(&bad)
		if err := Check(bad); err == nil || !strings.HasPrefix(err.Error(), flag) {
			t.Errorf("got %v, want an error about %s", err, flag)
		}
	}
}
