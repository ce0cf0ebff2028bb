package egress

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func TestWhoseRulesHold(t *testing.T) {
	ctx := t.Context()
	db, err := store.Open(ctx, filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.CreateInstallation(ctx, store.Installation{ID: "i"}); err != nil {
		t.Fatal(err)
	}
	var changed []string
	s := &Service{Store: db, Changed: func(id string) { changed = append(changed, id) }}
	if _, err := s.SetDefault(ctx, store.DefaultTeam, api.EgressRules{Allow: rules{{Host: "*.test"}}}); err != nil || changed[0] != store.DefaultTeam {
		t.Fatal(changed, err)
	}
	for name, tc := range map[string]struct {
		policies []store.PolicyBinding
		own      *api.EgressRules
		want     bool
	}{
		"no rules":         {want: true},
		"only a deny":      {own: &api.EgressRules{Deny: rules{{Host: "b.test"}}}, want: true},
		"its own allow":    {own: &api.EgressRules{Allow: rules{{Host: "b.test"}}}},
		"a deleted policy": {policies: []store.PolicyBinding{{ID: "00000000-0000-4000-8000-00000000dead"}}},
	} {
		a, err := s.Access(ctx, store.DefaultTeam, tc.policies, tc.own)
		if err != nil || a.Name("a.test").Allowed() != tc.want {
			t.Errorf("%s: got %+v, %v", name, a.Name("a.test"), err)
		}
	}

	id, err := s.Create(ctx, store.Caller{TeamID: store.DefaultTeam}, api.EgressPolicySpec{Name: "p", Allow: rules{{Host: "b.example"}}, Deny: rules{{Host: "a.test"}}}, store.Claim{})
	if err = errors.Join(err, s.Delete(ctx, store.DefaultTeam, id)); err != nil {
		t.Fatal(err)
	}
	a, err := s.Access(ctx, store.DefaultTeam, []store.PolicyBinding{{ID: id}}, &api.EgressRules{Allow: rules{{Host: "*.test"}}})
	if err != nil || !strings.Contains(a.Name("a.test").Reason, "p (deleted, but still bound)") || a.Name("b.example").Allowed() {
		t.Errorf("bound to a deleted policy: %+v, %v", a.Name("a.test"), err)
	}

	_, err = s.SetCeiling(ctx, api.EgressRules{Deny: rules{{Host: "a.test"}}})
	checkInvalid(t, err, "allow", "to limit only by deny")
	s.Pinned = &api.EgressRules{Allow: rules{{Host: "b.test"}}}
	if _, err := s.SetCeiling(ctx, api.EgressRules{}); !api.HasCode(err, api.CodeConflict) {
		t.Errorf("removing a pinned ceiling: %v", err)
	}
	if a, err := s.Access(ctx, store.DefaultTeam, nil, nil); err != nil || a.Name("a.test").Cause != api.CauseCeiling {
		t.Errorf("under a pinned ceiling: %+v, %v", a.Name("a.test"), err)
	}
}

func TestReadCeiling(t *testing.T) {
	for content, want := range map[string]string{
		"\ufeff{\r\n\"allow\": [{\"host\": \"a.test\"}]}\r\n": "",
		``:                                   "is not UTF-8 JSON",
		`{}`:                                 "allow: is required",
		`{"alow": [{"host": "a.test"}]}`:     `unknown field "alow"`,
		`{"allow": [{"host": "a.test"}]} {}`: "text after",
		`{"allow": [{"host": "a b"}]}`:       "allow[0].host",
	} {
		path := filepath.Join(t.TempDir(), "ceiling.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := ReadCeiling(path)
		if want == "" && (err != nil || len(got.Allow) != 1) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %v, %v; want %q", content, got, err, want)
		}
	}
}
