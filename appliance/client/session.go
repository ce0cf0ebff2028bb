package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// CreateSession returns a session, whose token goes in Config.APIKey. It trades
// the client's API key for it, or signs in anew by the client's OIDC trust,
// which sets its length.
func (c *Client) CreateSession(ctx context.Context, req api.SessionRequest) (*api.Session, error) {
	if c.oidc == nil {
		return call[api.Session](ctx, c, request{method: http.MethodPost, path: "/v1/sessions", json: req})
	}
	if req.ExpiresInSeconds != 0 {
		return nil, api.Invalid("expires_in_seconds", "the OIDC trust sets how long its sessions last; leave this out")
	}
	session, _, err := c.signIn(ctx)
	return session, err
}

// EndSession ends the session that the client's token is of.
func (c *Client) EndSession(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/sessions/current"})
}

// oidcSession is the session that a client with a trust shares with its copies.
type oidcSession struct {
	trust  string
	source tokenSource
	now    func() time.Time

	// turn is a lock that can be waited for with a context. It guards the rest.
	turn         chan struct{}
	token        string
	renewAt, end time.Time
}

// bearer returns the credential to send, which is not refused unless it is an
// API key. It signs in when half of a session has passed, so that a call which
// cannot be resumed has the other half.
func (c *Client) bearer(ctx context.Context, refused string) (string, error) {
	s := c.oidc
	if s == nil {
		return c.apiKey, nil
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	// Without its monotonic reading, the time goes on while the machine sleeps.
	now := s.now().Round(0)
	if s.token != refused && now.Before(s.renewAt) {
		return s.token, nil
	}
	if s.token == refused {
		s.renewAt, s.end = time.Time{}, time.Time{}
	}
	session, life, err := c.signIn(ctx)
	if err == nil {
		s.token, s.end = string(session.Token), now.Add(life)
	} else if now = s.now().Round(0); !now.Before(s.end) {
		return "", err
	}
	// A session often outlasts the token that began it, and is then used to its end.
	s.renewAt = now.Add(s.end.Sub(now) / 2)
	return s.token, nil
}

// signIn returns a new session, and how long it lasts by the appliance's clock.
func (c *Client) signIn(ctx context.Context) (*api.Session, time.Duration, error) {
	token, err := c.oidc.source(ctx)
	if err != nil {
		return nil, 0, err
	}
	resp, err := c.anonymous().send(ctx, request{method: http.MethodPost, path: "/v1/sessions/oidc", json: api.OIDCSignIn{Trust: c.oidc.trust, Token: token}})
	if err != nil {
		return nil, 0, fmt.Errorf("sign in by the OIDC trust %s: %w", c.oidc.trust, err)
	}
	defer resp.Body.Close()
	if err := c.checkOrigin(resp); err != nil {
		return nil, 0, err
	}
	var session api.Session
	if json.NewDecoder(resp.Body).Decode(&session) != nil || session.Token == "" {
		return nil, 0, errors.New("the answer to a sign-in holds no session")
	}
	issued, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		issued = c.oidc.now()
	}
	return &session, session.ExpiresAt.Sub(issued), nil
}

// authorized sends a request with the client's credential. When a session is
// refused it signs in again, and repeats the request if that is safe: a call is
// also refused so when its session ends while it runs.
func (c *Client) authorized(req *http.Request, r request) (*http.Response, error) {
	ctx := req.Context()
	bearer, err := c.bearer(ctx, "")
	if err != nil {
		return nil, err
	}
	send := func() (*http.Response, *lentBody, error) {
		attempt, body := lend(req)
		if bearer != "" {
			attempt.Header.Set("Authorization", "Bearer "+bearer)
		}
		if r.once {
			attempt = attempt.WithContext(context.WithValue(ctx, onceKey{}, true))
		}
		resp, err := c.attempt(attempt, r)
		return resp, body, err
	}
	resp, body, refusal := send()
	if !c.sessionEnded(refusal) {
		return resp, refusal
	}
	if bearer, err = c.bearer(ctx, bearer); err != nil {
		return nil, err
	}
	if r.once || !body.takeBack() {
		return nil, refusal
	}
	resp, _, err = send()
	return resp, err
}

// sessionEnded reports whether err is a refusal that signing in again may mend.
func (c *Client) sessionEnded(err error) bool {
	return c.oidc != nil && api.HasCode(err, api.CodeUnauthorized)
}
