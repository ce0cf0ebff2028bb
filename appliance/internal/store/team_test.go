package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestADatabaseFromBeforeTeamsKeepsItsKeyAndOwners(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "db")
	db, err := sql.Open("sqlite", path)
	check(t, err)
	files, err := fs.Glob(migrations, "migrations/000[1-6]*")
	check(t, err)
	earlier := fstest.MapFS{}
	for _, file := range files {
		data, err := migrations.ReadFile(file)
		check(t, err)
		earlier[file] = &fstest.MapFile{Data: data}
	}
	check(t, (&Store{writer: db, reader: db, leases: db}).migrate(ctx, earlier))
	_, err = db.ExecContext(ctx, fmt.Sprintf(`INSERT INTO hosts VALUES ('h', 1);
		INSERT INTO principals VALUES ('p', '%[1]s', 'operator');
		INSERT INTO api_keys VALUES ('k', 'p', 'key-digest', 1);
		INSERT INTO sandboxes VALUES ('s', '%[1]s', 'box', '{"size":{"vcpu":2}}', 1, 1, 'p', 'h', 0, 'paused', 't', 0);
		INSERT INTO secrets VALUES ('x', '%[1]s', 'token', '{}', 1, 1, '');
		INSERT INTO templates VALUES ('t', '%[1]s', 'image', '{"login_revision":1,"automatic":true,"sandbox_id":"s"}', 1, 1);
		INSERT INTO sandbox_tokens VALUES ('o', 's', 'p', 'token-digest', %d)`, DefaultTeam, int64(math.MaxInt64-1)))
	check(t, errors.Join(err, db.Close()))

	s, err := Open(ctx, path)
	check(t, err)
	defer s.Close()
	key, keyErr := s.KeyHolder(ctx, "key-digest")
	token, tokenErr := s.TokenHolder(ctx, "token-digest")
	first, firstErr := s.Keys.Get(ctx, DefaultTeam, "first")
	box, boxErr := s.Sandboxes.Get(ctx, DefaultTeam, "box")
	secret, secretErr := s.Secrets.Get(ctx, DefaultTeam, "token")
	check(t, errors.Join(keyErr, tokenErr, firstErr, boxErr, secretErr))
	got := fmt.Sprint(key.IsOperator(), key.ExpiresAt.IsZero(), token.OnlySandbox, first.Role, first.SHA256, box.Ownership(), box.Size.VCPU, secret.Ownership())
	if want := fmt.Sprint(true, true, "s", api.RoleOperator, "key-digest", api.Ownership{OwnerID: "p", OwnerName: "operator"}, 2, box.Ownership()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := s.Templates.GetFor(ctx, DefaultTeam, "somebody", "image"); !api.HasCode(err, api.CodeNotFound) {
		t.Errorf("another user's private image gave %v", err)
	}
	check(t, s.ReplaceFirstKey(ctx, "next"))
	if key, err := s.KeyHolder(ctx, "key-digest"); key != nil || err != nil {
		t.Errorf("after a reset the key is %+v's, %v", key, err)
	}
}

func TestConcurrentCreatesStayWithinAQuota(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		s := f.a
		ctx, team := t.Context(), &Team{Object: NewObject("", "small"), Quota: api.Quota{Templates: 3}}
		check(t, s.InsertTeam(ctx, team, DefaultTeam, Claim{}))
		var creates sync.WaitGroup
		for i := range 10 {
			creates.Go(func() {
				err := f.store(i).Templates.Insert(ctx, &Template{Object: NewObject(team.ID, fmt.Sprint("t", i)), Automatic: true}, Claim{})
				if err != nil && !api.HasCode(err, api.CodeQuotaExceeded) {
					t.Error(err)
				}
			})
		}
		creates.Wait()
		if used, err := s.Used(ctx, team.ID); used != (api.Quota{Templates: 3}) || err != nil {
			t.Errorf("in use: %+v, %v", used, err)
		}
		// Automatic templates do not hold a team back, and nothing joins it afterwards.
		check(t, s.DeleteTeam(ctx, team.ID))
		if err := s.Policies.Insert(ctx, &Policy{Object: NewObject(team.ID, "late")}, Claim{}); !api.HasCode(err, api.CodeNotFound) {
			t.Errorf("a create in a deleted team gave %v", err)
		}
	})
}

func TestUsageIsSharedOutBetweenDays(t *testing.T) {
	from := time.Date(2030, 1, 31, 18, 0, 0, 0, time.UTC)
	s := &Sandbox{MeteredAt: from, Usage: api.Usage{RunSeconds: 5, Cost: 1}}
	got := ""
	for _, e := range s.UsageSince(api.Usage{RunSeconds: 5 + 32*3600, Cost: 33}, from.Add(32*time.Hour)) {
		got += fmt.Sprintf("%s %.0fh %.0f; ", e.Day, e.RunSeconds/3600, e.Cost)
	}
	if want := "2030-01-31 6h 6; 2030-02-01 24h 24; 2030-02-02 2h 2; "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestResettingTheFirstKeyLetsTheOperatorBackIn(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		s := f.a
		ctx := t.Context()
		check(t, s.ReplaceFirstKey(ctx, "lost"))
		_, err := s.Principals.Update(ctx, DefaultTeam, "operator", func(p *Principal) error { p.Disabled = true; return nil })
		check(t, err)
		_, err = s.Keys.Update(ctx, DefaultTeam, "first", func(k *Key) error { k.Name = "renamed"; return nil })
		check(t, errors.Join(err, s.ReplaceFirstKey(ctx, "new")))
		lost, lostErr := s.KeyHolder(ctx, "lost")
		holder, err := s.KeyHolder(ctx, "new")
		if check(t, errors.Join(err, lostErr)); lost != nil || holder.Disabled || !holder.IsOperator() {
			t.Errorf("the lost key is %+v's, and the new one %+v's", lost, holder)
		}

		check(t, s.DeletePrincipal(ctx, holder.ID))
		if has, err := s.HasKeys(ctx); !has || err != nil {
			t.Errorf("a start after the last key was revoked would make another: %v", err)
		}
		check(t, s.ReplaceFirstKey(ctx, "third"))
		if holder, err := s.KeyHolder(ctx, "third"); err != nil || !holder.IsOperator() {
			t.Errorf("after the operator was deleted: %+v, %v", holder, err)
		}
	})
}
