// Package issuer is an OIDC issuer for tests.
package issuer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// Issuer signs tokens, and serves discovery and its key as an http.Handler.
type Issuer struct {
	// URL is its tokens' iss, and where it must be served.
	URL string

	t   testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// New returns an issuer with a key of its own.
func New(t testing.TB, url string) *Issuer {
	i := &Issuer{URL: url, t: t}
	i.Rotate()
	return i
}

// Rotate replaces the key.
func (i *Issuer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	i.check(err)
	i.key.Store(&jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"})
}

// JWKS returns the public key as a key set.
func (i *Issuer) JWKS() string {
	text, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Load().Public()}})
	i.check(err)
	return string(text)
}

// Token returns a token that lasts an hour. more adds to its claims or replaces
// them, and removes those that it sets to nil.
func (i *Issuer) Token(subject, audience string, more map[string]any) string {
	now := time.Now()
	claims := map[string]any{"iss": i.URL, "sub": subject, "aud": audience, "iat": now.Unix(), "exp": now.Add(time.Hour).Unix()}
	maps.Copy(claims, more)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, nil)
	i.check(err)
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	i.check(err)
	return token
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	// A client that has left is its test's to notice.
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": i.URL, "jwks_uri": i.URL + "/keys"})
	case "/keys":
		_, _ = io.WriteString(w, i.JWKS())
	default:
		http.NotFound(w, r)
	}
}

func (i *Issuer) check(err error) {
	if err != nil {
		i.t.Fatal(err)
	}
}
