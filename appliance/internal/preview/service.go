// Package preview gives ports of sandboxes URLs of their own, and serves those.
package preview

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const tokenPrefix = "ingle_preview_"

// Service keeps previews and their tokens. None of its calls wakes a sandbox.
type Service struct {
	Store *store.Store
	Site  Site
}

// Place is a port of a sandbox, which is given by its name or ID.
type Place struct {
	Team, Sandbox string
	Port          int
}

func public(spec api.PreviewSpec) bool { return spec.Access == api.PreviewPublic }

func (s *Service) view(p *store.Preview) api.Preview {
	return api.Preview{
		ID: p.ID, SandboxID: p.SandboxID, Port: p.Port, PreviewSpec: p.Spec, URL: s.Site.origin(p),
		TokenVersion: p.TokenVersion, CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt,
	}
}

func (s *Service) find(ctx context.Context, at Place) (*store.Preview, error) {
	sb, err := s.Store.Sandboxes.Get(ctx, at.Team, at.Sandbox)
	if err != nil {
		return nil, err
	}
	return s.Store.Preview(ctx, sb.ID, at.Port)
}

// Put makes a preview or replaces its spec.
func (s *Service) Put(ctx context.Context, caller store.Caller, at Place, spec api.PreviewSpec) (api.Preview, error) {
	if spec.Access = cmp.Or(spec.Access, api.PreviewPrivate); spec.Access != api.PreviewPrivate && !public(spec) {
		return api.Preview{}, api.Invalid("access", "%.40q is not a choice; use private or public", spec.Access)
	}
	sb, err := s.Store.Sandboxes.Get(ctx, at.Team, at.Sandbox)
	if err != nil {
		return api.Preview{}, err
	}
	p, err := s.Store.PutPreview(ctx, caller.ID, store.Preview{SandboxID: sb.ID, Port: at.Port, Spec: spec}, func(old *store.Preview) error {
		switch {
		case caller.IsAdmin() || old != nil && old.Spec == spec:
		case public(spec):
			return api.Errorf(api.CodeForbidden, "only an admin's key can make a preview public; make a private one, and share a link with a token")
		case old != nil && (caller.OnlySandbox != "" || sb.OwnerID != caller.ID):
			return api.Errorf(api.CodeForbidden, "a token or a grant can only add a private preview; the sandbox's owner or an admin can change one")
		}
		return nil
	})
	if err != nil {
		return api.Preview{}, err
	}
	return s.view(p), nil
}

// Get returns a preview.
func (s *Service) Get(ctx context.Context, at Place) (api.Preview, error) {
	p, err := s.find(ctx, at)
	if err != nil {
		return api.Preview{}, err
	}
	return s.view(p), nil
}

// List returns a page of a sandbox's previews, by port.
func (s *Service) List(ctx context.Context, team, sandbox string, page store.Page) (none api.Page[api.Preview], _ error) {
	above, err := strconv.Atoi(cmp.Or(page.After, "0"))
	if err != nil {
		return none, store.BadCursor()
	}
	sb, err := s.Store.Sandboxes.Get(ctx, team, sandbox)
	if err != nil {
		return none, err
	}
	found, err := s.Store.Previews(ctx, sb.ID, above)
	if len(found) > page.Limit {
		return store.View(found[:page.Limit], strconv.Itoa(found[page.Limit-1].Port), s.view), err
	}
	return store.View(found, "", s.view), err
}

// Delete ends a port's preview, if it has one.
func (s *Service) Delete(ctx context.Context, at Place) error {
	sb, err := s.Store.Sandboxes.Get(ctx, at.Team, at.Sandbox)
	if err != nil {
		return err
	}
	return s.Store.DeletePreview(ctx, sb.ID, at.Port)
}

// IssueToken makes a token for a preview.
func (s *Service) IssueToken(ctx context.Context, caller store.Caller, at Place, req api.TokenRequest) (api.PreviewToken, error) {
	expiry, err := auth.Expiry(caller, req)
	if err != nil {
		return api.PreviewToken{}, err
	}
	p, err := s.find(ctx, at)
	if err != nil {
		return api.PreviewToken{}, err
	}
	secret, t := auth.NewToken(tokenPrefix, expiry)
	link := s.Site.origin(p) + "/?" + api.ParamPreviewToken + "=" + string(secret)
	return api.PreviewToken{ID: t.ID, Token: secret, URL: api.SecretValue(link), ExpiresAt: expiry}, s.Store.InsertPreviewToken(ctx, caller, p.ID, t)
}

// ListTokens returns a page of a preview's live tokens.
func (s *Service) ListTokens(ctx context.Context, at Place, page store.Page) (none api.Page[api.PreviewToken], _ error) {
	p, err := s.find(ctx, at)
	if err != nil {
		return none, err
	}
	found, err := s.Store.PreviewTokens(ctx, p.ID, page)
	next := ""
	if len(found) > page.Limit {
		found, next = found[:page.Limit], found[page.Limit-1].ID
	}
	return store.View(found, next, func(t store.Token) api.PreviewToken { return api.PreviewToken{ID: t.ID, ExpiresAt: t.ExpiresAt} }), err
}

// RevokeToken ends one token of a preview, unless it has ended.
func (s *Service) RevokeToken(ctx context.Context, at Place, id string) error {
	id, err := auth.TokenID(id)
	if err != nil {
		return err
	}
	sb, err := s.Store.Sandboxes.Get(ctx, at.Team, at.Sandbox)
	if err != nil {
		return err
	}
	return s.Store.DeletePreviewToken(ctx, sb, at.Port, id)
}

// RevokeTokens ends all of a preview's tokens.
func (s *Service) RevokeTokens(ctx context.Context, at Place) error {
	p, err := s.find(ctx, at)
	if err != nil {
		return err
	}
	return s.Store.DeletePreviewTokens(ctx, p.ID)
}

// admit returns the preview of a sandbox's port, if it is public or one of tokens
// opens it. That token comes with it, and when it expires.
func (s *Service) admit(ctx context.Context, sandboxID string, port int, tokens []string) (p *store.Preview, token string, expiry time.Time, err error) {
	if p, err = s.Store.Preview(ctx, sandboxID, port); err == nil && p.OwnerDisabled {
		err = api.Errorf(api.CodeForbidden, "this preview is closed, since its sandbox's owner has been disabled")
	}
	if err != nil || public(p.Spec) {
		return p, "", expiry, err
	}
	for _, token := range tokens {
		if expiry, err = s.Store.PreviewTokenExpiry(ctx, p.ID, auth.Digest(token)); err != nil || !expiry.IsZero() {
			return p, token, expiry, err
		}
	}
	if len(tokens) > 0 {
		return nil, "", expiry, api.Errorf(api.CodeUnauthorized, "the token has expired or been revoked, or is for another preview; get a new link")
	}
	return nil, "", expiry, api.Errorf(api.CodeUnauthorized, "this preview is private; open it by a link with a token, or send one in the header %s", api.HeaderPreviewToken)
}
