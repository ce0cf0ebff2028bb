package broker

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestLeavesPassStrictVerification(t *testing.T) {
	made := must(NewCA())
	ca := must(ParseCA(made.CertPEM(), made.KeyPEM()))
	if ca.cert.KeyUsage&x509.KeyUsageCertSign == 0 || len(ca.cert.SubjectKeyId) == 0 {
		t.Error("the CA lacks a key usage or a key identifier")
	}
	for _, host := range []string{"api.test", strings.Repeat("long.", 40) + "test"} {
		leaf := must(ca.leaf(host)).Leaf
		for _, skew := range []time.Duration{-6 * day, 0, 6 * day} {
			if _, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: poolOf(made), CurrentTime: time.Now().Add(skew)}); err != nil {
				t.Errorf("%s, with the clock off by %v: %v", host, skew, err)
			}
		}
		if !bytes.Equal(leaf.AuthorityKeyId, ca.cert.SubjectKeyId) || len(leaf.SubjectKeyId) == 0 || leaf.IsCA || len(leaf.Subject.CommonName) > 64 {
			t.Errorf("%s: the leaf is not as RFC 5280 asks", host)
		}
	}
}

func TestParseCARefusesAnotherKey(t *testing.T) {
	if _, err := ParseCA(must(NewCA()).CertPEM(), must(NewCA()).KeyPEM()); err == nil {
		t.Error("accepted the key of another CA")
	}
}

func TestLeafCacheRenewsAndIsBounded(t *testing.T) {
	ca := must(NewCA())
	first := must(ca.leaf("a.test"))
	if must(ca.leaf("a.test")) != first {
		t.Error("a fresh leaf was not reused")
	}
	ca.now = func() time.Time { return first.Leaf.NotAfter.Add(-day) }
	if !must(ca.leaf("a.test")).Leaf.NotAfter.After(first.Leaf.NotAfter) {
		t.Error("a leaf was not renewed before it expired")
	}
	for i := range maxLeaves + 10 {
		must(ca.leaf(fmt.Sprintf("n%d.test", i)))
	}
	if len(ca.leaves) != maxLeaves {
		t.Errorf("the cache holds %d leaves", len(ca.leaves))
	}
}
