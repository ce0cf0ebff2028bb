package oidc

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/issuer"
)

const (
	subject  = "repo:acme/infra:ref:refs/heads/main"
	audience = "https://ingle.example.com"
)

type claims = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is an issuer on loopback, a trust in it, and a verifier whose clock a test can move.
type world struct {
	*issuer.Issuer
	t        *testing.T
	spec     api.OIDCTrustSpec
	verifier *Verifier
	ahead    time.Duration
	requests atomic.Int32
	// fault, if set, answers in place of the issuer.
	fault atomic.Pointer[http.HandlerFunc]
}

func newWorld(t *testing.T) *world {
	w := &world{t: t}
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.requests.Add(1)
		(*cmp.Or(w.fault.Load(), new(http.HandlerFunc(w.ServeHTTP))))(rw, r)
	}))
	t.Cleanup(server.Close)
	w.Issuer = issuer.New(t, server.URL)
	w.spec = api.OIDCTrustSpec{Issuer: server.URL, Audience: audience, Subject: "repo:acme/*:ref:refs/heads/main"}
	w.verifier = NewVerifier(server.Client().Transport)
	w.verifier.now = func() time.Time { return time.Now().Add(w.ahead) }
	return w
}

func (w *world) fail(handler http.HandlerFunc) { w.fault.Store(&handler) }

func (w *world) good() string { return w.Token(subject, audience, nil) }

// expect verifies a token, which must give code, or no error for none.
func (w *world) expect(what, token string, code api.Code) error {
	w.t.Helper()
	got, err := w.verifier.Verify(w.t.Context(), w.spec, api.SecretValue(token))
	if code == "" && (err != nil || got != subject) || code != "" && (!api.HasCode(err, code) || got != "") {
		w.t.Fatalf("%s: got %q, %v (%v), want code %q", what, got, err, errors.Unwrap(err), code)
	}
	return err
}

func (w *world) expectRequests(what string, want int32) {
	w.t.Helper()
	if got := w.requests.Swap(0); got != want {
		w.t.Errorf("%s: the issuer got %d requests, want %d", what, got, want)
	}
}

func payloadOf(token string) []byte {
	return must(base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1]))
}

func sign(algorithm jose.SignatureAlgorithm, key any, payload []byte) string {
	return must(must(must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil)).Sign(payload)).CompactSerialize())
}

func jwks(keys ...any) string {
	var set jose.JSONWebKeySet
	for _, key := range keys {
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: key})
	}
	return string(must(json.Marshal(set)))
}

func in(d time.Duration) int64 { return time.Now().Add(d).Unix() }

func TestWhatIsNotTheIssuersOrCurrentGetsOneAnswer(t *testing.T) {
	w := newWorld(t)
	parts, encode := strings.Split(w.good(), "."), base64.RawURLEncoding.EncodeToString
	for name, c := range map[string]struct{ token, cause string }{
		"empty":                     {"", "not a JWT"},
		"alg none":                  {encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", "not a JWT"},
		"HS256 with the public key": {sign(jose.HS256, []byte(w.JWKS()), payloadOf(w.good())), "not a JWT"},
		"another key":               {issuer.New(t, w.URL).Token(subject, audience, nil), "none of the issuer's"},
		"another key and subject":   {issuer.New(t, w.URL).Token("other", "other", nil), "none of the issuer's"},
		"altered claims":            {parts[0] + "." + encode(payloadOf(w.Token(subject, audience, claims{"x": 1}))) + "." + parts[2], "none of the issuer's"},
		"another iss":               {w.Token(subject, audience, claims{"iss": w.URL + "/"}), "iss is"},
		"iss in capitals":           {w.Token(subject, audience, claims{"iss": nil, "ISS": w.URL}), "iss is"},
		"no exp":                    {w.Token(subject, audience, claims{"exp": nil}), "no exp"},
		"exp as text":               {w.Token(subject, audience, claims{"exp": "never"}), "malformed"},
		"expired":                   {w.Token(subject, audience, claims{"exp": in(-90 * time.Second)}), "expired"},
		"not yet valid":             {w.Token(subject, audience, claims{"nbf": in(5 * time.Minute)}), "not valid yet"},
		"issued in the future":      {w.Token(subject, audience, claims{"iat": in(5 * time.Minute)}), "future"},
		"oversized":                 {w.Token(subject, audience, claims{"x": strings.Repeat("x", maxTokenBytes)}), "the limit"},
	} {
		err := w.expect(name, c.token, api.CodeUnauthorized)
		if told, _ := errors.AsType[*api.Error](err); told.Error() != Refusal().Error() || err.Error() != Refusal().Error() {
			t.Errorf("%s: the caller is told %q", name, err)
		}
		if cause := errors.Unwrap(err).Error(); !strings.Contains(cause, c.cause) || strings.Contains(cause, "eyJ") {
			t.Errorf("%s: the log gets %q, want %q and no token", name, cause, c.cause)
		}
	}
	_ = w.expect("within the skew", w.Token(subject, audience, claims{"exp": in(-20 * time.Second), "nbf": in(50 * time.Second)}), "")
}

func TestClaims(t *testing.T) {
	w := newWorld(t)
	w.spec.Claims = map[string]string{"protected": "true", "owner_id": "9007199254740993", "groups": "hidden-*"}
	token := func(name string, value any) string {
		all := claims{"protected": true, "owner_id": int64(9007199254740993), "groups": []any{"staff", "hidden-ops"}}
		all[name] = value
		return w.Token(subject, audience, all)
	}
	_ = w.expect("one audience of two", token("aud", []string{"other", audience}), "")
	_ = w.expect("a boolean as text", token("protected", "true"), "")
	for _, c := range []struct {
		name  string
		value any
		shown string
	}{
		{"aud", audience + "/x", audience + "/x"}, {"aud", nil, "none"},
		{"sub", "repo:evil/infra:ref:refs/heads/main", "repo:evil/infra"}, {"sub", subject + "2", "main2"}, {"sub", nil, "none"},
		{"protected", false, "false"}, {"protected", nil, "none"}, {"owner_id", int64(9007199254740992), "9007199254740992"},
		{"groups", []any{"staff", "\x1b"}, `staff, \x1b`}, {"groups", claims{"a": "hidden-ops"}, "none"},
	} {
		told := w.expect(c.name, token(c.name, c.value), api.CodeUnauthorized).Error()
		if !strings.Contains(told, `"`+c.name+`"`) || !strings.Contains(told, c.shown) || strings.Contains(told, "*") {
			t.Errorf("%s of %v: the caller is told %q", c.name, c.value, told)
		}
	}
}

func TestMatches(t *testing.T) {
	for c, want := range map[[2]string]bool{
		{"a", "a"}: true, {"a", "ab"}: false, {"a", "A"}: false, {"a*", "a"}: true, {"a*", "ba"}: false, {"*a", "b/c:a"}: true, {"*a", "ab"}: false,
		{"a*a", "a"}: false, {"a*b*b", "ab"}: false, {"a*b*c", "a-b-b-c"}: true, {"a**c", "ac"}: true, {"a.c", "abc"}: false, {"a?", "ab"}: false,
	} {
		if got := matches(c[0], c[1]); got != want {
			t.Errorf("matches(%q, %q) is %v", c[0], c[1], got)
		}
	}
}

func TestKeysGivenWithTheTrustNeedNoIssuer(t *testing.T) {
	w := newWorld(t)
	rsaKey, edKey := must(rsa.GenerateKey(rand.Reader, 2048)), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	w.spec.JWKS = jwks(rsaKey.Public(), edKey.Public())
	for algorithm, key := range map[jose.SignatureAlgorithm]any{jose.RS256: rsaKey, jose.PS384: rsaKey, jose.EdDSA: edKey} {
		_ = w.expect(string(algorithm), sign(algorithm, key, payloadOf(w.good())), "")
	}
	_ = w.expect("a key that only discovery has", w.good(), api.CodeUnauthorized)
	w.expectRequests("in all", 0)
}

func TestRotation(t *testing.T) {
	w := newWorld(t)
	first := w.good()
	_ = w.expect("the first key", first, "")
	w.expectRequests("at first", 2)

	w.Rotate()
	second := w.good()
	_ = w.expect("a new key, too soon to ask", second, api.CodeUnauthorized)
	w.ahead += askEvery
	_ = w.expect("a cached key", first, "")
	w.expectRequests("while cached", 0)
	_ = w.expect("a new key", second, "")
	_ = w.expect("a key that is known to be removed", first, api.CodeUnauthorized)
	w.expectRequests("for a new key", 2)

	w.Rotate()
	w.ahead += keysLife
	_ = w.expect("a key that was removed unnoticed", second, api.CodeUnauthorized)
}

func TestStrangersCannotHammerAnIssuer(t *testing.T) {
	w := newWorld(t)
	var callers sync.WaitGroup
	for range 50 {
		token := api.SecretValue(issuer.New(t, w.URL).Token(subject, audience, nil))
		callers.Go(func() {
			if _, err := w.verifier.Verify(t.Context(), w.spec, token); !api.HasCode(err, api.CodeUnauthorized) {
				t.Errorf("got %v", err)
			}
		})
	}
	callers.Wait()
	w.expectRequests("for 50 unknown keys", 2)
}

func TestOutage(t *testing.T) {
	w := newWorld(t)
	_ = w.expect("before", w.good(), "")
	w.fail(http.NotFound)
	w.ahead += askEvery
	_ = w.expect("an unknown key", issuer.New(t, w.URL).Token(subject, audience, nil), api.CodeUnavailable)
	_ = w.expect("a cached key", w.good(), "")
	w.ahead += keysLife
	w.requests.Store(0)
	for range 3 {
		_ = w.expect("a key that is too old", w.good(), api.CodeUnavailable)
	}
	w.expectRequests("while down", 1)
	w.fault.Store(nil)
	w.ahead += askEvery
	_ = w.expect("after", w.good(), "")
}

func TestACallerWhoLeavesSpoilsNothing(t *testing.T) {
	w := newWorld(t)
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan struct{})
	w.fail(func(rw http.ResponseWriter, r *http.Request) {
		leave()
		<-left
		w.ServeHTTP(rw, r)
	})
	if _, err := w.verifier.Verify(ctx, w.spec, api.SecretValue(w.good())); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(left)
	_ = w.expect("the next caller", w.good(), "")
	w.expectRequests("in all", 2)
}

func TestFaultyIssuers(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request went over plain HTTP") }))
	defer plain.Close()
	// In a document, SELF is the issuer's URL.
	documents := func(discovery, keys string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			text := cmp.Or(discovery, `{"issuer": "SELF", "jwks_uri": "SELF/keys"}`)
			if r.URL.Path == "/keys" {
				text = keys
			}
			_, _ = io.WriteString(w, strings.ReplaceAll(text, "SELF", "https://"+r.Host))
		}
	}
	huge := strings.Repeat(" ", maxDocumentBytes) + "{}"
	for _, c := range []struct {
		cause string
		fault http.HandlerFunc
	}{
		{"that of the issuer", documents(`{"issuer": "SELF/other", "jwks_uri": "SELF/keys"}`, "")},
		{"not an https URL", documents(fmt.Sprintf(`{"issuer": "SELF", "jwks_uri": %q}`, plain.URL), "")},
		{"read the discovery document", documents("<html>", "")},
		{"more than", documents(huge, "")},
		{"more than", documents("", huge)},
		{"symmetric", documents("", jwks([]byte("a shared secret")))},
		{"leaves https", http.RedirectHandler(plain.URL, http.StatusFound).ServeHTTP},
		{"too many redirects", http.RedirectHandler("/again", http.StatusFound).ServeHTTP},
		{"deadline", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
	} {
		w := newWorld(t)
		if w.fail(c.fault); c.cause == "deadline" {
			w.verifier.timeout = 50 * time.Millisecond
		}
		err := w.expect(c.cause, w.good(), api.CodeUnavailable)
		if !strings.Contains(errors.Unwrap(err).Error(), c.cause) || strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("the caller is told %q, and the log %q; want %q in the log alone", err, errors.Unwrap(err), c.cause)
		}
	}
}
