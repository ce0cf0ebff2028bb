package store

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// hire makes a principal with a key.
func hire(t *testing.T, s *Store, name string, role api.Role) Caller {
	t.Helper()
	p := &Principal{Object: NewObject(DefaultTeam, name)}
	k := &Key{Object: NewObject(DefaultTeam, name), Holder: Holder{PrincipalID: p.ID}, Role: role, SHA256: name}
	check(t, errors.Join(s.Principals.Insert(t.Context(), p, Claim{}), s.Keys.Insert(t.Context(), k, Claim{})))
	caller, err := s.KeyHolder(t.Context(), name)
	check(t, err)
	return *caller
}

func TestHandingASandboxOnEndsTheTokensThatItsOwnerMayHold(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		s := f.a
		ctx := t.Context()
		admin, ann, bob := hire(t, s, "admin", api.RoleTeamAdmin), hire(t, s, "ann", api.RoleSandboxUser), hire(t, s, "bob", api.RoleSandboxUser)
		box := f.sandbox(DefaultTeam, "box", admin)
		preview, err := s.PutPreview(ctx, admin.ID, Preview{SandboxID: box.ID, Port: 80}, func(*Preview) error { return nil })
		token := Token{ID: "t", Digest: "digest", ExpiresAt: Now().Add(time.Hour)}
		check(t, err)
		check(t, errors.Join(s.InsertToken(ctx, admin, box.ID, token), s.InsertPreviewToken(ctx, admin, preview.ID, token)))

		for _, step := range []struct {
			owner Caller
			live  bool
		}{{ann, true}, {ann, true}, {bob, false}} {
			_, err := s.Sandboxes.Update(ctx, DefaultTeam, box.ID, func(r *Sandbox) error { r.OwnerID = step.owner.ID; return nil })
			holder, holderErr := s.TokenHolder(ctx, token.Digest)
			link, linkErr := s.PreviewTokenExpiry(ctx, preview.ID, token.Digest)
			if check(t, errors.Join(err, holderErr, linkErr)); (holder != nil) != step.live || link.IsZero() == step.live {
				t.Errorf("once it is %s's, the admin's token is %+v's and the link lasts until %v", step.owner.Name, holder, link)
			}
		}
	})
}

func TestReachAndQuotasDoNotReadEverySandbox(t *testing.T) {
	s, _ := open(t)
	plan := func(query string, args ...any) (steps string) {
		check(t, each(t.Context(), s.reader, func(rows *sql.Rows) error {
			var step string
			err := rows.Scan(new(int), new(int), new(int), &step)
			steps += fmt.Sprintln(step)
			return err
		}, "EXPLAIN QUERY PLAN "+query, args...))
		return steps
	}
	for table, where := range map[string]*clause{"grants": s.Grants.reachedBy(DefaultTeam, "ann"), "templates": s.Templates.reachedBy(DefaultTeam, "ann")} {
		if steps := plan("SELECT body FROM "+table+where.String(), where.args...); strings.Contains(steps, "SCAN") {
			t.Errorf("a sandbox user's %s:\n%s", table, steps)
		}
	}
	if steps := plan(usedQuery, DefaultTeam); !strings.Contains(steps, "sandboxes USING COVERING INDEX") {
		t.Errorf("a team's use:\n%s", steps)
	}
}
