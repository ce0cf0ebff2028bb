package daemon

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

// ownCertificate issues a certificate for the host's names and addresses as
// they are now, under a CA that lasts, so that clients trust one file for good.
func ownCertificate(ca tls.Certificate, names []string, now time.Time) (tls.Certificate, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return tls.Certificate{}, err
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Ingle appliance"}, NotAfter: now.AddDate(0, 0, 820),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			leaf.IPAddresses = append(leaf.IPAddresses, network.IP)
		}
	}
	for _, name := range append(names, "localhost", hostname) {
		if ip := net.ParseIP(name); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else if name != "" {
			leaf.DNSNames = append(leaf.DNSNames, name)
		}
	}
	return issue(leaf, &ca)
}

// ownCA returns a single host's CA, and makes it if need be.
func ownCA(dir dataDir) (tls.Certificate, error) {
	if _, err := os.Stat(dir.caCert()); !errors.Is(err, fs.ErrNotExist) {
		return dir.readCA()
	}
	ca, err := newCA()
	if err != nil {
		return ca, err
	}
	return ca, dir.writeCA(ca)
}

func newCA() (tls.Certificate, error) {
	return issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Ingle API CA " + rand.Text()[:8]}, NotAfter: time.Now().AddDate(20, 0, 0),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil)
}

func (d dataDir) readCA() (tls.Certificate, error) { return tls.LoadX509KeyPair(d.caCert(), d.caKey()) }

func (d dataDir) writeCA(ca tls.Certificate) error {
	key, err := x509.MarshalPKCS8PrivateKey(ca.PrivateKey)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(d.caKey(), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600); err != nil {
		return err
	}
	return atomicfile.Write(d.caCert(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Certificate[0]}), 0o644)
}

// issue makes a certificate with a new key, signed by parent or, if that is nil, by itself.
func issue(cert *x509.Certificate, parent *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: cert, PrivateKey: key}
	}
	cert.NotBefore = time.Now().Add(-24 * time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, cert, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
