// Package oidc decides whether an OIDC token is one that a trust admits.
package oidc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	josejson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/singleflight"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	maxTokenBytes = 16 << 10
	// skew is how far an issuer's clock may be from the appliance's.
	skew = time.Minute
)

// Refusal is all that a caller is told until its token has proved to be the
// issuer's and current. It also fits a trust that does not exist.
func Refusal() error {
	return api.Errorf(api.CodeUnauthorized,
		"the OIDC token was refused; check that the trust exists, and that the token is from its issuer and has not expired. The appliance's log has the cause")
}

// veiledError reads as the *api.Error that the caller gets, and unwraps to a
// cause that is for the log alone.
type veiledError struct{ public, cause error }

func (e veiledError) Error() string      { return e.public.Error() }
func (e veiledError) As(target any) bool { return errors.As(e.public, target) }
func (e veiledError) Unwrap() error      { return e.cause }

func refuse(format string, args ...any) error {
	return veiledError{public: Refusal(), cause: fmt.Errorf(format, args...)}
}

// Verifier verifies tokens, and caches issuers' keys. It is safe for concurrent use.
type Verifier struct {
	client  *http.Client
	now     func() time.Time
	timeout time.Duration
	fetches singleflight.Group

	mu      sync.Mutex
	issuers map[string]discovery
}

// NewVerifier returns a Verifier that reaches issuers through transport.
func NewVerifier(transport http.RoundTripper) *Verifier {
	return &Verifier{
		client:  &http.Client{Transport: transport, CheckRedirect: checkRedirect},
		now:     time.Now,
		timeout: fetchTimeout,
		issuers: map[string]discovery{},
	}
}

// Verify returns the subject of a token that a trust admits. The trust has passed Check.
//
// A refusal has api.CodeUnauthorized, and a failure to get the issuer's keys
// api.CodeUnavailable. Either can be shown to a caller who has no key. Where
// there is more for the log to say, errors.Unwrap gives it; that never holds the token.
func (v *Verifier) Verify(ctx context.Context, spec api.OIDCTrustSpec, token api.SecretValue) (subject string, err error) {
	if len(token) > maxTokenBytes {
		return "", refuse("the token is %d bytes long, and the limit is %d", len(token), maxTokenBytes)
	}
	signed, err := jose.ParseSignedCompact(string(token), algorithms)
	if err != nil {
		return "", refuse("the token is not a JWT signed with one of %v", algorithms)
	}
	// What can be refused without the keys is, so that it costs the issuer nothing.
	payload := signed.UnsafePayloadWithoutVerification()
	var standard jwt.Claims
	if josejson.Unmarshal(payload, &standard) != nil {
		return "", refuse("the token's claims are malformed")
	}
	if err := v.checkCurrent(spec, standard); err != nil {
		return "", err
	}
	if err := v.checkSignature(ctx, spec, signed); err != nil {
		return "", err
	}
	if err := admit(spec, standard, payload); err != nil {
		return "", err
	}
	return standard.Subject, nil
}

func (v *Verifier) checkCurrent(spec api.OIDCTrustSpec, claims jwt.Claims) error {
	if claims.Issuer != spec.Issuer {
		return refuse("the token's iss is %.200q, not %q", claims.Issuer, spec.Issuer)
	}
	if claims.Expiry == nil {
		return refuse("the token has no exp")
	}
	if err := claims.ValidateWithLeeway(jwt.Expected{Time: v.now()}, skew); err != nil {
		return refuse("the token, whose exp is %s, is not current: %w", claims.Expiry.Time().UTC().Format(time.RFC3339), err)
	}
	return nil
}

func (v *Verifier) checkSignature(ctx context.Context, spec api.OIDCTrustSpec, token *jose.JSONWebSignature) error {
	var keys keySet
	var err error
	if spec.JWKS != "" {
		if keys, err = parseKeys([]byte(spec.JWKS)); err != nil {
			return refuse("the trust's jwks %w", err)
		}
	} else if v.known(spec.Issuer).keys.signed(token) {
		return nil
	} else if keys, err = v.refresh(ctx, spec.Issuer); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return veiledError{
			public: api.Errorf(api.CodeUnavailable, "the appliance could not get the keys of the token's issuer, and its log says why; try again, or give the trust a jwks"),
			cause:  fmt.Errorf("get the keys of %s: %w", spec.Issuer, err),
		}
	}
	if !keys.signed(token) {
		return refuse("none of the issuer's %d keys signed the token, whose kid is %.80q", len(keys), token.Signatures[0].Protected.KeyID)
	}
	return nil
}
