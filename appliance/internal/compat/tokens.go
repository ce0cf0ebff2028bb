package compat

import (
	"context"
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/keylock"
)

// accessLife leaves a reused token at least the 12 hours that the vendor gives
// a spawned command, whose input and signals need it.
const accessLife = 24 * time.Hour

// token is a sandbox's or a preview's.
type token struct {
	id        string
	value     api.SecretValue
	expiresAt time.Time
	// reuseUntil is half-way through its life.
	reuseUntil time.Time
}

// tokenCache lets a caller who asks again and again have the same token, since
// the number of live ones is limited.
type tokenCache struct {
	minting keylock.Set

	mu     sync.Mutex
	tokens map[string]token
}

// get returns the token that a credential has for a purpose, or else a new
// one. check returns false for one that has been revoked.
func (tc *tokenCache) get(ctx context.Context, credential, purpose string, check func(token) (bool, error), mint func() (token, error)) (token, error) {
	owner := sha256.Sum256([]byte(credential))
	key := string(owner[:]) + purpose
	unlock, err := tc.minting.Lock(ctx, key)
	if err != nil {
		return token{}, err
	}
	defer unlock()

	tc.mu.Lock()
	t := tc.tokens[key]
	tc.mu.Unlock()
	if time.Now().Before(t.reuseUntil) {
		if live, err := check(t); live || err != nil {
			return t, err
		}
	}
	if t, err = mint(); err != nil {
		return token{}, err
	}
	now := time.Now()
	t.reuseUntil = now.Add(t.expiresAt.Sub(now) / 2)

	tc.mu.Lock()
	defer tc.mu.Unlock()
	if tc.tokens == nil {
		tc.tokens = map[string]token{}
	}
	maps.DeleteFunc(tc.tokens, func(_ string, old token) bool { return now.After(old.reuseUntil) })
	tc.tokens[key] = t
	return t, nil
}

// accessTokenFor returns a token for the data routes of a sandbox that the API
// has just let the caller use.
func (c *call) accessTokenFor(sandboxID string) (api.SecretValue, error) {
	t, err := c.tokens.get(c.ctx, c.credential, sandboxID, c.stillWorks, func() (token, error) {
		made, err := c.client.CreateToken(c.ctx, sandboxID, api.TokenRequest{ExpiresInSeconds: int(accessLife.Seconds())})
		if err != nil {
			return token{}, err
		}
		return token{id: made.ID, value: made.Token, expiresAt: made.ExpiresAt}, nil
	})
	if api.HasCode(err, api.CodeForbidden) {
		// A token makes no other, and already is what the caller needs.
		if caller, _ := c.client.Caller(c.ctx); caller != nil && caller.SandboxID == sandboxID {
			return api.SecretValue(c.credential), nil
		}
	}
	return t.value, err
}

func (c *call) stillWorks(t token) (bool, error) {
	holder, err := c.connect(c.r, string(t.value))
	if err == nil {
		_, err = holder.Caller(c.ctx)
	}
	if api.HasCode(err, api.CodeUnauthorized) {
		return false, nil
	}
	return err == nil, err
}
