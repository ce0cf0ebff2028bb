package divert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

// certificateLife bounds a run. Programs read their CAs once, so it cannot be renewed.
const certificateLife = 30 * 24 * time.Hour

// newCertificates returns a CA, in PEM, that can vouch only for the diverted
// domains, and the one certificate that it ever signs. Its key is then dropped.
func newCertificates() (caPEM []byte, leaf tls.Certificate, err error) {
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err = errors.Join(caErr, err); err != nil {
		return nil, leaf, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(certificateLife)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ingle compat run " + rand.Text()[:8]}, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		PermittedDNSDomains: domains, PermittedDNSDomainsCritical: true,
		ExcludedIPRanges: []*net.IPNet{{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)}, {IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)}},
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	if err == nil {
		ca, err = x509.ParseCertificate(caDER) // for the key ID, which strict verifiers want in the leaf
	}
	if err != nil {
		return nil, leaf, err
	}

	names := []string{controlHost, vendorDomain, "*." + vendorDomain}
	for _, data := range []string{"sandbox", "usw-sandbox", "staging-sandbox"} {
		names = append(names, "*."+data+"."+vendorDomain)
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "ingle compat run"}, NotBefore: from, NotAfter: until, DNSNames: names,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, key.Public(), caKey)
	return encodeCertificate(caDER), tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
