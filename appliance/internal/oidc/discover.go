package oidc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// keysLife is how long a key works after its issuer has removed it, at most.
	keysLife = 5 * time.Minute
	// askEvery is the least time between two fetches of one issuer's keys.
	askEvery     = 10 * time.Second
	fetchTimeout = 10 * time.Second
	maxRedirects = 3
)

// discovery is what is known of an issuer's keys.
type discovery struct {
	keys    keySet
	fetched time.Time // when the fetch of keys began
	asked   time.Time // when the last fetch ended
	err     error     // and how
}

// known returns what was last learned of an issuer, less keys that are too old.
func (v *Verifier) known(issuer string) discovery {
	v.mu.Lock()
	defer v.mu.Unlock()
	d := v.issuers[issuer]
	if v.now().Sub(d.fetched) >= keysLife {
		d.keys = nil
	}
	return d
}

// refresh asks an issuer for its keys, unless that has only just been done.
// Callers share a fetch, which therefore does not end with any one's ctx.
func (v *Verifier) refresh(ctx context.Context, issuer string) (keySet, error) {
	done := v.fetches.DoChan(issuer, func() (any, error) {
		d, began := v.known(issuer), v.now()
		if began.Sub(d.asked) < askEvery {
			return d.keys, d.err
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), v.timeout)
		defer cancel()
		keys, err := v.discover(ctx, issuer)
		if d.asked, d.err = v.now(), err; err == nil {
			d.keys, d.fetched = keys, began
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		maps.DeleteFunc(v.issuers, func(_ string, old discovery) bool { return began.Sub(old.asked) > keysLife })
		v.issuers[issuer] = d
		return d.keys, d.err
	})
	select {
	case result := <-done:
		return result.Val.(keySet), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (v *Verifier) discover(ctx context.Context, issuer string) (keySet, error) {
	body, err := v.get(ctx, strings.TrimSuffix(issuer, "/")+"/.well-known/openid-configuration")
	if err != nil {
		return nil, err
	}
	var document struct {
		Issuer  string `json:"issuer"`
		JWKSURI string `json:"jwks_uri"`
	}
	if err := json.Unmarshal(body, &document); err != nil {
		return nil, fmt.Errorf("read the discovery document: %w", err)
	}
	if document.Issuer != issuer {
		return nil, fmt.Errorf("the discovery document is that of the issuer %.200q", document.Issuer)
	}
	if u, err := url.Parse(document.JWKSURI); err != nil || !isHTTPS(u) {
		return nil, fmt.Errorf("the jwks_uri %.200q is not an https URL", document.JWKSURI)
	}
	if body, err = v.get(ctx, document.JWKSURI); err != nil {
		return nil, err
	}
	keys, err := parseKeys(body)
	if err != nil {
		return nil, fmt.Errorf("the key set %w", err)
	}
	return keys, nil
}

func (v *Verifier) get(ctx context.Context, target string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	resp, err := v.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%.200q answered with status %d", target, resp.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxDocumentBytes+1))
	if err == nil && len(body) > maxDocumentBytes {
		err = fmt.Errorf("%.200q answered with more than %d bytes", target, maxDocumentBytes)
	}
	return body, err
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	switch {
	case !isHTTPS(req.URL):
		return errors.New("a redirect leaves https")
	case len(via) > maxRedirects:
		return errors.New("too many redirects")
	}
	return nil
}
