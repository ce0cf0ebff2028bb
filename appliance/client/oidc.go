package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// GitHub Actions sets these in a job that has the permission id-token: write.
const (
	envGitHubURL   = "ACTIONS_ID_TOKEN_REQUEST_URL"
	envGitHubToken = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
)

const (
	maxTokenBytes = 64 << 10
	gitHubTimeout = 30 * time.Second
)

// tokenSource returns the OIDC token to sign in with now.
type tokenSource func(context.Context) (api.SecretValue, error)

// newOIDCSession returns nil for a Config with an API key.
func (cfg Config) newOIDCSession(endpoint string) (*oidcSession, error) {
	trust, hasKey := strings.TrimSpace(cfg.OIDCTrust), strings.TrimSpace(cfg.APIKey) != ""
	token := api.SecretValue(strings.TrimSpace(cfg.OIDCToken))
	s := &oidcSession{trust: trust, now: time.Now, turn: make(chan struct{}, 1)}
	switch {
	case trust != "" && hasKey:
		return nil, fmt.Errorf("both an API key (%s) and an OIDC trust (%s) are set; remove one of the two", EnvAPIKey, EnvOIDCTrust)
	case hasKey:
		return nil, nil
	case trust == "" && (token != "" || cfg.OIDCTokenFile != ""):
		return nil, fmt.Errorf("an OIDC token is set, but no trust: set %s to the trust's ID, or to TEAM/NAME", EnvOIDCTrust)
	case trust == "":
		return nil, fmt.Errorf("no API key: set %s, or %s in a pipeline; the first key is in the file api-key in the appliance's data directory", EnvAPIKey, EnvOIDCTrust)
	case token != "" && cfg.OIDCTokenFile != "":
		return nil, fmt.Errorf("the OIDC token is given both as text (%s) and as a file (%s); remove one of the two", EnvOIDCToken, EnvOIDCTokenFile)
	case token != "":
		s.source = func(context.Context) (api.SecretValue, error) { return token, nil }
	case cfg.OIDCTokenFile != "":
		s.source = func(context.Context) (api.SecretValue, error) { return readToken(cfg.OIDCTokenFile) }
	case os.Getenv(envGitHubURL) != "":
		audience := cmp.Or(strings.TrimSpace(cfg.OIDCAudience), endpoint)
		s.source = func(ctx context.Context) (api.SecretValue, error) { return askGitHub(ctx, audience) }
	default:
		return nil, fmt.Errorf("an OIDC trust is set, but no token: set %s or %s, or in GitHub Actions give the job the permission id-token: write", EnvOIDCToken, EnvOIDCTokenFile)
	}
	return s, nil
}

func readToken(path string) (api.SecretValue, error) {
	if strings.HasPrefix(path, "eyJ") && strings.Count(path, ".") == 2 {
		return "", fmt.Errorf("%s holds a token, not a file's name; use %s", EnvOIDCTokenFile, EnvOIDCToken)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("read the OIDC token: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxTokenBytes+1))
	if err != nil {
		return "", fmt.Errorf("read the OIDC token: %w", err)
	}
	token := strings.TrimSpace(string(text))
	if token == "" || len(text) > maxTokenBytes {
		return "", fmt.Errorf("%s holds no OIDC token: it is empty, or longer than %d bytes", path, maxTokenBytes)
	}
	return api.SecretValue(token), nil
}

// askGitHub gets a token from the service that GitHub Actions gives a job. The
// appliance's CA and Config.WrapTransport have no part in that.
func askGitHub(ctx context.Context, audience string) (api.SecretValue, error) {
	target, err := url.Parse(os.Getenv(envGitHubURL))
	if err != nil || target.Scheme != "https" && !isLoopback(target) {
		return "", fmt.Errorf("%s is not an https URL", envGitHubURL)
	}
	query := target.Query()
	query.Set("audience", audience)
	target.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv(envGitHubToken))
	resp, err := (&http.Client{Timeout: gitHubTimeout, CheckRedirect: noRedirect}).Do(req)
	if err != nil {
		return "", fmt.Errorf("ask GitHub Actions for an OIDC token: %w", err)
	}
	defer resp.Body.Close()
	var answer struct{ Value api.SecretValue }
	if resp.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(resp.Body, maxTokenBytes)).Decode(&answer) != nil || answer.Value == "" {
		return "", fmt.Errorf("GitHub Actions answered with status %d and no OIDC token; check that the job has the permission id-token: write", resp.StatusCode)
	}
	return answer.Value, nil
}
