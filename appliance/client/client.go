// Package client is the Go client of the appliance's HTTP API.
//
// A ref is a name or an ID. An error that the appliance reported is an
// *api.Error; any other error, such as a proxy's 404, is not. Requests are
// repeated after a lost connection only where that is safe. A call that the
// host has no room for waits, until its context ends, if the refusal is Temporary.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/ingle-sh/ingle/appliance/api"
)

// The environment variables that ConfigFromEnv reads.
const (
	EnvEndpoint = "INGLE_ENDPOINT"
	EnvAPIKey   = "INGLE_API_KEY"
	EnvCAFile   = "INGLE_CA_FILE"
	EnvTeam     = "INGLE_TEAM"

	EnvOIDCTrust     = "INGLE_OIDC_TRUST"
	EnvOIDCToken     = "INGLE_OIDC_TOKEN"
	EnvOIDCTokenFile = "INGLE_OIDC_TOKEN_FILE"
	EnvOIDCAudience  = "INGLE_OIDC_AUDIENCE"
)

// Config says how to reach an appliance.
type Config struct {
	// Endpoint is a base URL, or those of several hosts of one installation with commas
	// between them. The client stays with one until that cannot be reached or is
	// unavailable. Plain HTTP is accepted for loopback only.
	Endpoint string
	// Endpoints is the same as a list, in place of Endpoint.
	Endpoints []string
	APIKey    string
	// OIDCTrust, an ID or "TEAM/NAME", takes the place of APIKey. The client signs
	// in by it at its first call, and again whenever it must. A followed command or
	// log outlasts a session. An attached command or a tunnel ends with its session.
	OIDCTrust string
	// OIDCToken is the token to sign in with, or OIDCTokenFile holds it and is read
	// at each sign-in. With neither, GitHub Actions is asked for one.
	OIDCToken, OIDCTokenFile string
	// OIDCAudience is the audience to ask GitHub Actions for, by default the first endpoint.
	OIDCAudience string
	// Team is the team to act in, by default the key's own. Only an operator can name another.
	Team string
	// CAFile holds PEM certificates to trust in place of the system's.
	CAFile string
	// CACert is such certificates as text. It does not go with CAFile.
	CACert    string
	UserAgent string
	// Patient gives every call the patience of waits and followers, which ask again
	// for a minute while the answer is api.CodeUnavailable, as it is during a failover.
	// Other calls ask again five times.
	Patient bool
	// WrapTransport, if set, wraps the transport that sends each attempt.
	WrapTransport func(http.RoundTripper) http.RoundTripper
}

// ConfigFromEnv returns the Config that the environment describes.
func ConfigFromEnv() Config {
	return Config{
		Endpoint: os.Getenv(EnvEndpoint), APIKey: os.Getenv(EnvAPIKey), CAFile: os.Getenv(EnvCAFile), Team: os.Getenv(EnvTeam),
		OIDCTrust: os.Getenv(EnvOIDCTrust), OIDCToken: os.Getenv(EnvOIDCToken), OIDCTokenFile: os.Getenv(EnvOIDCTokenFile), OIDCAudience: os.Getenv(EnvOIDCAudience),
	}
}

// Client talks to one installation. It is safe for concurrent use.
type Client struct {
	base      string // the first endpoint
	fleet     *fleet // or nil, with only that one
	patient   bool
	apiKey    string
	oidc      *oidcSession // or nil, with an apiKey
	team      string
	userAgent string
	retrying  *retryablehttp.Client
}

// New checks cfg and returns a Client. It opens no connection.
func New(cfg Config) (*Client, error) {
	bases, err := cfg.endpoints()
	if err != nil {
		return nil, err
	}
	oidc, err := cfg.newOIDCSession(bases[0])
	if err != nil {
		return nil, err
	}

	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 30 * time.Second,
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     time.Minute,
		// An upload that will be refused is refused before it is sent.
		ExpectContinueTimeout: time.Minute,
	}
	if transport.TLSClientConfig.RootCAs, err = cfg.roots(); err != nil {
		return nil, err
	}
	httpClient := &http.Client{Transport: transport, CheckRedirect: noRedirect}
	if cfg.WrapTransport != nil {
		httpClient.Transport = cfg.WrapTransport(transport)
	}
	c := &Client{
		base:      bases[0],
		patient:   cfg.Patient,
		apiKey:    strings.TrimSpace(cfg.APIKey),
		oidc:      oidc,
		team:      strings.TrimSpace(cfg.Team),
		userAgent: cmp.Or(cfg.UserAgent, "ingle-go"),
		retrying: &retryablehttp.Client{
			HTTPClient:   httpClient,
			RetryMax:     5,
			RetryWaitMin: 100 * time.Millisecond,
			RetryWaitMax: 3 * time.Second,
			Backoff:      retryablehttp.DefaultBackoff,
			CheckRetry:   shouldRetry,
			ErrorHandler: retryablehttp.PassthroughErrorHandler,
		},
	}
	if len(bases) > 1 {
		transport.DialContext = (&net.Dialer{KeepAliveConfig: fleetKeepAlive}).DialContext
		c.fleet = &fleet{bases: bases, next: httpClient.Transport, userAgent: c.userAgent, beat: time.Second}
		httpClient.Transport = c.fleet
	}
	return c, nil
}

func noRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// roots returns the certificates to trust, or nil for the system's.
func (cfg Config) roots() (*x509.CertPool, error) {
	switch {
	case cfg.CAFile != "" && cfg.CACert != "":
		return nil, errors.New("the CA is given both as a file and as text; remove one of the two")
	case cfg.CACert != "":
		return parseRoots("the CA text", cfg.CACert)
	case cfg.CAFile == "":
		return nil, nil
	}
	pem, err := os.ReadFile(cfg.CAFile)
	if err != nil {
		return nil, fmt.Errorf("read CA file: %w", err)
	}
	return parseRoots("CA file "+cfg.CAFile, string(pem))
}

func parseRoots(source, pem string) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(pem, "\ufeff"))) {
		return nil, fmt.Errorf("%s holds no PEM certificate", source)
	}
	return roots, nil
}

// anonymous returns a client that sends no credential.
func (c *Client) anonymous() *Client {
	return &Client{base: c.base, fleet: c.fleet, userAgent: c.userAgent, retrying: c.retrying}
}

// Health describes the appliance. It sends no credential, so it can check an endpoint before that is given one.
func (c *Client) Health(ctx context.Context) (*api.Health, error) {
	return call[api.Health](ctx, c.anonymous(), request{method: http.MethodGet, path: "/health"})
}
