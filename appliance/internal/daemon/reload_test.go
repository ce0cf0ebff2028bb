package daemon

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestAHangupServesTheCertificateThatALinkNowLeadsTo(t *testing.T) {
	link, hangups := filepath.Join(t.TempDir(), "..data"), make(chan os.Signal)
	harness.Check(t, os.Symlink(filepath.Dir(certificateFor(t, "old.test")), link))
	file := filepath.Join(link, "both.pem")
	s := serving(t, Options{TLSCertFile: file, TLSKeyFile: file}, hangups)
	harness.Check(t, os.Symlink(filepath.Dir(certificateFor(t, "new.test")), link+".tmp"))
	harness.Check(t, os.Rename(link+".tmp", link))
	hangups <- syscall.SIGHUP
	hangups <- syscall.SIGHUP // taken once the first is done
	conn := harness.Must(tls.Dial("tcp", s.sockets.all[0].Addr().String(), &tls.Config{InsecureSkipVerify: true}))(t)
	defer conn.Close()
	harness.Check(t, conn.ConnectionState().PeerCertificates[0].VerifyHostname("new.test"))
	harness.Contains(t, "the metrics", answerTo(t, s.sockets.metrics, "/metrics"), `ingle_certificate_expiry_timestamp_seconds{certificate="api"}`)
}

func TestABadPairLeavesTheOldOneAndHoldsUpNoOther(t *testing.T) {
	read := func(path string) string { return string(harness.Must(os.ReadFile(path))(t)) }
	apiFile, file := certificateFor(t, "api.test"), certificateFor(t, "*.a.test")
	opts := Options{TLSCertFile: apiFile, TLSKeyFile: apiFile, Previews: PreviewOptions{TLSCertFile: file, TLSKeyFile: file}}
	k := harness.Must(newCertificateKeeper(opts, dataDir(t.TempDir()), "*.a.test"))(t)
	old, next := k.current.Load().previews, read(certificateFor(t, "*.a.test"))
	otherKey, _, _ := strings.Cut(read(file), "-----BEGIN CERT")
	harness.Check(t, os.WriteFile(apiFile, []byte(read(certificateFor(t, "new.test"))), 0o600))
	for want, content := range map[string]string{
		"PEM": next[:len(next)-40], "does not match": otherKey + next, "cut short": next + "-----BEGIN CERTIFICATE-----\nMII",
		"is not for": read(certificateFor(t, "*.b.test")), "valid only": next,
	} {
		harness.Check(t, os.WriteFile(file, []byte(content), 0o600))
		if err := k.refresh(time.Now().AddDate(0, 0, map[bool]int{true: -2}[want == "valid only"])); err == nil || !strings.Contains(err.Error(), want) || k.current.Load().previews != old {
			t.Errorf("got %v, want %q and the old certificate", err, want)
		}
	}
	harness.Check(t, k.current.Load().api.Leaf.VerifyHostname("new.test"))
}

func TestItsOwnCertificateIsRenewedBeforeItExpires(t *testing.T) {
	dir := dataDir(t.TempDir())
	k := harness.Must(newCertificateKeeper(Options{Listen: "127.0.0.1:0"}, dir, "*.localhost"))(t)
	first := k.current.Load().api
	harness.Check(t, k.refresh(time.Now().AddDate(1, 0, 0)))
	harness.Equal(t, "the certificate after a year", k.current.Load().api, first)
	harness.Check(t, k.refresh(first.Leaf.NotAfter.AddDate(0, -1, 0)))
	renewed := k.current.Load().api.Leaf
	harness.Equal(t, "it lasts longer", renewed.NotAfter.After(first.Leaf.NotAfter), true)
	harness.Check(t, renewed.CheckSignatureFrom(harness.Must(ownCA(dir))(t).Leaf))
}
