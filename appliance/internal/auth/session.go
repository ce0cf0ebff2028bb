package auth

import (
	"cmp"
	"context"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/oidc"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const sessionPrefix = "ingle_session_"

// StartSession makes a session for the holder of a key or a trust.
func StartSession(ctx context.Context, db *store.Store, caller store.Caller, req api.SessionRequest) (api.Session, error) {
	if caller.SessionID != "" {
		return api.Session{}, api.Errorf(api.CodeForbidden, "a session cannot start another; sign in again")
	}
	expiry, err := expiryAfter(req.ExpiresInSeconds, api.DefaultSessionSeconds, api.MaxSessionSeconds)
	if err != nil {
		return api.Session{}, err
	}
	secret, t := NewToken(sessionPrefix, earlier(expiry, caller.ExpiresAt))
	return api.Session{ID: t.ID, Token: secret, ExpiresAt: t.ExpiresAt}, db.InsertSession(ctx, caller, t)
}

// EndSession ends the caller's own session.
func EndSession(ctx context.Context, db *store.Store, caller store.Caller) error {
	if caller.SessionID == "" {
		return api.Invalid("Authorization", "holds an API key, not a session; revoke a key with DELETE /v1/api-keys/NAME")
	}
	return db.DeleteSession(ctx, caller.SessionID)
}

// SignIn is the outcome of a sign-in by OIDC.
type SignIn struct {
	api.Session
	// Caller is set once the token has been verified, and Subject is then its sub.
	Caller  store.Caller
	Subject string
}

// SignInByOIDC trades an OIDC token for a session. It does not tell a trust
// that does not exist from a token that does not verify.
func SignInByOIDC(ctx context.Context, db *store.Store, verifier *oidc.Verifier, req api.OIDCSignIn) (in SignIn, err error) {
	if req.Token == "" {
		return in, api.Invalid("token", "is required; give the OIDC token of the pipeline")
	}
	trust, err := findTrust(ctx, db, req.Trust)
	if api.HasCode(err, api.CodeNotFound) {
		err = oidc.Refusal()
	}
	if err != nil {
		return in, err
	}
	in.Caller = store.Caller{TeamID: trust.TeamID, AuthorityID: trust.ID}
	if in.Subject, err = verifier.Verify(ctx, trust.Spec(), req.Token); err != nil {
		return in, err
	}
	holder, err := db.TrustHolder(ctx, trust.ID)
	if err != nil || holder == nil {
		return in, cmp.Or(err, oidc.Refusal())
	}
	if in.Caller = *holder; holder.Disabled {
		return in, checkLive(*holder, "trust")
	}
	in.Session, err = StartSession(ctx, db, *holder, api.SessionRequest{ExpiresInSeconds: trust.SessionSeconds})
	return in, err
}

func findTrust(ctx context.Context, db *store.Store, ref string) (*store.Trust, error) {
	if api.IsID(ref) {
		return db.Trusts.InAnyTeam(ctx, ref)
	}
	teamRef, name, ok := strings.Cut(ref, "/")
	if !ok {
		return nil, api.Invalid("trust", "is neither TEAM/NAME nor an ID; give one of those of an OIDC trust")
	}
	team, err := db.Team(ctx, teamRef)
	if err != nil {
		return nil, err
	}
	return db.Trusts.Get(ctx, team.ID, name)
}
