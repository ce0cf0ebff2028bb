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
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

// tlsConfig has the API's certificate and, unless that covers them, the previews'.
func tlsConfig(opts Options, dir dataDir, previews string) (*tls.Config, error) {
	var cert tls.Certificate
	var err error
	if opts.TLSCertFile != "" {
		cert, err = tls.LoadX509KeyPair(opts.TLSCertFile, opts.TLSKeyFile)
	} else {
		host, _, _ := net.SplitHostPort(opts.Listen) // it has been listened on
		names := append([]string{host}, opts.TLSNames...)
		if opts.Previews.TLSCertFile == "" {
			names = append(names, previews)
		}
		cert, err = ownCertificate(dir, names)
	}
	if err != nil {
		return nil, fmt.Errorf("TLS certificate: %w", err)
	}
	// A client gets the first that has the name it asks for, or else the first.
	config := &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	switch {
	case opts.Previews.TLSCertFile != "":
		if cert, err = tls.LoadX509KeyPair(opts.Previews.TLSCertFile, opts.Previews.TLSKeyFile); err == nil && !slices.Contains(cert.Leaf.DNSNames, previews) {
			err = fmt.Errorf("it is not for %s; get one that is, or set --preview-url", previews)
		}
	case !slices.Contains(cert.Leaf.DNSNames, previews):
		cert, err = ownCertificate(dir, []string{previews})
	default:
		return config, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the previews' TLS certificate: %w", err)
	}
	config.Certificates = append(config.Certificates, cert)
	return config, nil
}

// ownCertificate issues a certificate for the host's names and addresses as
// they are now, under a CA that lasts, so that clients trust one file for good.
func ownCertificate(dir dataDir, names []string) (tls.Certificate, error) {
	ca, err := ownCA(dir)
	if err != nil {
		return tls.Certificate{}, err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return tls.Certificate{}, err
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Ingle appliance"}, NotAfter: time.Now().AddDate(0, 0, 820),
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

func ownCA(dir dataDir) (tls.Certificate, error) {
	ca, err := tls.LoadX509KeyPair(dir.caCert(), dir.caKey())
	if _, statErr := os.Stat(dir.caCert()); !errors.Is(statErr, fs.ErrNotExist) {
		return ca, err
	}
	ca, err = issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Ingle API CA " + rand.Text()[:8]}, NotAfter: time.Now().AddDate(20, 0, 0),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil)
	if err != nil {
		return ca, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(ca.PrivateKey)
	if err != nil {
		return ca, err
	}
	if err := atomicfile.Write(dir.caKey(), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600); err != nil {
		return ca, err
	}
	return ca, atomicfile.Write(dir.caCert(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Certificate[0]}), 0o644)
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
