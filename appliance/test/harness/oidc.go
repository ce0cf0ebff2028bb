package harness

import (
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/issuer"
)

// IssuerHost is the upstream's name for every Issuer.
const IssuerHost = "issuer.example.com"

var issuers = sync.OnceValue(func() *http.ServeMux {
	mux := http.NewServeMux()
	handlers.Store(IssuerHost, mux)
	return mux
})

// Issuer returns an OIDC issuer that every appliance can discover. Each has a
// URL of its own, so tests share neither keys nor an appliance's cache of them.
func Issuer(t testing.TB) *issuer.Issuer {
	path := "/" + strings.ToLower(rand.Text())
	i := issuer.New(t, "https://"+IssuerHost+path)
	issuers().Handle(path+"/", http.StripPrefix(path, i))
	return i
}
