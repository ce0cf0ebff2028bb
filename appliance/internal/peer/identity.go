package peer

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"
)

// Hosts of different versions meet during an upgrade, so all that the authority
// is derived from is a stored format.
const (
	authorityName = "Ingle fleet 1"
	nameSuffix    = ".host.ingle.invalid"
	minSecret     = 32
)

// always is the time at which certificates are issued and checked, whatever a host's clock says.
func always() time.Time { return time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC) }

// identity returns the TLS settings, for both ends of a connection, of a host
// that has issued its own certificate from the authority that secret stands for.
func identity(secret []byte, hostID string) (*tls.Config, error) {
	if len(secret) < minSecret || hostID == "" {
		return nil, errors.New("a host needs an ID and the fleet's secret")
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, authorityName, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	authorityKey := ed25519.NewKeyFromSeed(seed)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: authorityName}, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if authority, err = issue(authority, authorityKey, authority, authorityKey); err != nil {
		return nil, err
	}
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	own, err := issue(&x509.Certificate{
		DNSNames: []string{hostID + nameSuffix}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, key, authority, authorityKey)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(authority)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Time: always, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{own.Raw}, PrivateKey: key, Leaf: own}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}

func issue(draft *x509.Certificate, key ed25519.PrivateKey, issuer *x509.Certificate, issuerKey ed25519.PrivateKey) (*x509.Certificate, error) {
	draft.NotBefore, draft.NotAfter = always().Add(-time.Hour), always().Add(time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, draft, issuer, key.Public(), issuerKey)
	if err != nil {
		return nil, fmt.Errorf("issue a host's certificate: %w", err)
	}
	return x509.ParseCertificate(der)
}
