package broker

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

const (
	day = 24 * time.Hour
	// The CA is in the trust store of every saved guest, so it must outlast them.
	caLifetime   = 30 * 365 * day
	leafLifetime = 30 * day
	// clockSkew is how far off a guest's clock can be, either way.
	clockSkew = 7 * day
	maxLeaves = 1024
)

// CA is an installation's certificate authority, which its guests trust. It is
// safe for concurrent use.
type CA struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
	now             func() time.Time

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// NewCA makes a CA with a new key.
func NewCA() (*CA, error) {
	key, keyID, err := newKey()
	if err != nil {
		return nil, fmt.Errorf("make CA key: %w", err)
	}
	now := time.Now()
	template := &x509.Certificate{
		// The name differs between installations, so one trust store can hold several.
		Subject:               pkix.Name{Organization: []string{"Ingle"}, CommonName: fmt.Sprintf("Ingle broker CA %x", keyID[:4])},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(caLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
		SubjectKeyId:          keyID,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("sign CA certificate: %w", err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode CA key: %w", err)
	}
	return ParseCA(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	)
}

// ParseCA loads a CA from what CertPEM and KeyPEM returned.
func ParseCA(certPEM, keyPEM []byte) (*CA, error) {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("load CA: %w", err)
	}
	cert, err := x509.ParseCertificate(pair.Certificate[0])
	if err != nil {
		return nil, fmt.Errorf("load CA: %w", err)
	}
	key, ok := pair.PrivateKey.(*ecdsa.PrivateKey)
	if !ok || !cert.IsCA {
		return nil, errors.New("load CA: not a certificate authority with an ECDSA key")
	}
	return &CA{
		cert: cert, key: key, certPEM: bytes.Clone(certPEM), keyPEM: bytes.Clone(keyPEM),
		now: time.Now, leaves: map[string]*tls.Certificate{},
	}, nil
}

// CertPEM returns the certificate for guests to trust.
func (ca *CA) CertPEM() []byte { return bytes.Clone(ca.certPEM) }

// KeyPEM returns the private key, unencrypted.
func (ca *CA) KeyPEM() []byte { return bytes.Clone(ca.keyPEM) }

// Format prints the CA's name, whatever the verb, and never its key.
func (ca *CA) Format(f fmt.State, _ rune) { fmt.Fprint(f, ca.cert.Subject.CommonName) }

// leaf returns a server certificate for host that has at least clockSkew to run.
func (ca *CA) leaf(host string) (*tls.Certificate, error) {
	now := ca.now()
	ca.mu.Lock()
	cached := ca.leaves[host]
	ca.mu.Unlock()
	if cached != nil && now.After(cached.Leaf.NotBefore) && now.Add(clockSkew).Before(cached.Leaf.NotAfter) {
		return cached, nil
	}

	leaf, err := ca.issue(host, now)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for %s: %w", host, err)
	}
	ca.mu.Lock()
	defer ca.mu.Unlock()
	// A leaf is cheap to make again, so any one can give way.
	for other := range ca.leaves {
		if len(ca.leaves) < maxLeaves {
			break
		}
		delete(ca.leaves, other)
	}
	ca.leaves[host] = leaf
	return leaf, nil
}

func (ca *CA) issue(host string, now time.Time) (*tls.Certificate, error) {
	key, keyID, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"Ingle"}},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(leafLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		SubjectKeyId:          keyID,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	const maxCommonName = 64
	if len(host) <= maxCommonName {
		template.Subject.CommonName = host
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: cert}, nil
}

// newKey returns a key and its identifier, which strict verifiers ask for.
func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, nil, err
	}
	sum := sha256.Sum256(public)
	return key, sum[:20], nil
}
