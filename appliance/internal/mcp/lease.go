package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const (
	// Half of tokenLife outlasts the longest call, which would end with its token.
	tokenLife      = 3 * time.Hour
	revokePatience = 10 * time.Second
)

// lease keeps a live token for one sandbox. It renews at a call and not by a
// timer, so that a computer's sleep does no harm.
type lease struct {
	issuer  *client.Client
	config  client.Config
	sandbox string
	now     func() time.Time

	mu sync.Mutex
	// held are the tokens that may be live, oldest first. A call under way may still use an older one.
	held []heldToken
}

type heldToken struct {
	id     string
	made   time.Time
	client *client.Client
}

// connect returns a client whose token has at least half of its life left.
func (l *lease) connect(ctx context.Context) (*client.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now().Round(0) // the monotonic clock stops during sleep
	l.held = slices.DeleteFunc(l.held, func(t heldToken) bool { return now.Sub(t.made) > tokenLife })
	if n := len(l.held); n > 0 && now.Sub(l.held[n-1].made) < tokenLife/2 {
		return l.held[n-1].client, nil
	}
	token, err := l.issuer.CreateToken(ctx, l.sandbox, api.TokenRequest{ExpiresInSeconds: int(tokenLife.Seconds())})
	if err != nil {
		return nil, fmt.Errorf("make a token for the sandbox: %w", err)
	}
	config := l.config
	config.APIKey, config.OIDCTrust = string(token.Token), ""
	c, err := client.New(config)
	if err != nil {
		return nil, err
	}
	l.held = append(l.held, heldToken{id: token.ID, made: now, client: c})
	return c, nil
}

// end revokes the tokens, even if ctx has ended.
func (l *lease) end(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revokePatience)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	var errs []error
	for _, token := range l.held {
		// A deleted sandbox has taken its tokens with it.
		if err := l.issuer.RevokeToken(ctx, l.sandbox, token.id); err != nil && !api.HasCode(err, api.CodeNotFound) {
			errs = append(errs, fmt.Errorf("revoke token %s, which expires within three hours: %w", token.id, err))
		}
	}
	l.held = nil
	return errors.Join(errs...)
}
