package oidc

import (
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"
)

const (
	// maxDocumentBytes bounds a key set and a discovery document.
	maxDocumentBytes = 256 << 10
	// maxKeys and maxRSABits bound the work that a caller with no key can cause.
	maxKeys    = 100
	minRSABits = 2048
	maxRSABits = 8192
)

// algorithms are all asymmetric, so a public key can never serve as a secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// keySet is an issuer's public signing keys.
type keySet []jose.JSONWebKey

// parseKeys reads a JWKS. It passes over public keys that it has no use for, as
// RFC 7517 asks. Its errors quote nothing, since the text may hold a private key.
func parseKeys(document []byte) (keySet, error) {
	var set struct{ Keys []json.RawMessage }
	switch {
	case len(document) > maxDocumentBytes:
		return nil, fmt.Errorf("is %d bytes long, and the limit is %d", len(document), maxDocumentBytes)
	case json.Unmarshal(document, &set) != nil || len(set.Keys) == 0:
		return nil, errors.New(`is not JSON of the form {"keys": [KEY, ...]}`)
	case len(set.Keys) > maxKeys:
		return nil, fmt.Errorf("has %d keys, and the limit is %d", len(set.Keys), maxKeys)
	}
	var keys keySet
	for i, raw := range set.Keys {
		var secret struct{ D, P, Q, K, Priv json.RawMessage }
		if json.Unmarshal(raw, &secret) != nil {
			return nil, fmt.Errorf("has a keys[%d] that is not an object", i)
		}
		if secret.D != nil || secret.P != nil || secret.Q != nil || secret.K != nil || secret.Priv != nil {
			return nil, fmt.Errorf("has a private or symmetric key as keys[%d]", i)
		}
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && canSign(key) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("has no public signing key that is EC, Ed25519, or RSA of %d to %d bits", minRSABits, maxRSABits)
	}
	return keys, nil
}

func canSign(key jose.JSONWebKey) bool {
	if public, ok := key.Key.(*rsa.PublicKey); ok && (public.N.BitLen() < minRSABits || public.N.BitLen() > maxRSABits) {
		return false
	}
	return key.Valid() && key.IsPublic() && (key.Use == "" || key.Use == "sig")
}

// signed reports whether one of the keys made a token's signature.
func (keys keySet) signed(token *jose.JSONWebSignature) bool {
	header := token.Signatures[0].Protected
	for _, key := range keys {
		if !agree(key.KeyID, header.KeyID) || !agree(key.Algorithm, header.Algorithm) {
			continue
		}
		if _, err := token.Verify(key.Key); err == nil {
			return true
		}
	}
	return false
}

// agree compares two values that are both optional.
func agree(a, b string) bool { return a == "" || b == "" || a == b }
