package store

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/api"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) (*Store, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	s, err := Open(t.Context(), path)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s, path
}

func TestRecordsCanChangeOnAFullDisk(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=40m"); err != nil {
		t.Fatalf("this test needs root: %v", err)
	}
	defer func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) }()
	s, err := Open(t.Context(), filepath.Join(dir, "db"))
	check(t, err)
	defer s.Close()
	if err := os.WriteFile(filepath.Join(dir, "filler"), make([]byte, 40<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	for range 20 {
		policy := &Policy{Object: NewObject(DefaultTeam, "p")}
		check(t, errors.Join(s.Policies.Insert(t.Context(), policy, Claim{}), s.Policies.Delete(t.Context(), policy.ID)))
	}
}

func TestATeamSeesOnlyItsOwnAndTheBuiltinTemplates(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		s := f.a
		ctx := t.Context()
		theirs := &Secret{Object: NewObject(BuiltinTeam, "same")}
		check(t, s.Secrets.Insert(ctx, theirs, Claim{}))
		for _, ref := range []string{theirs.ID, "same"} {
			if _, err := s.Secrets.Get(ctx, DefaultTeam, ref); !api.HasCode(err, api.CodeNotFound) {
				t.Errorf("another team's secret by %s: %v", ref, err)
			}
		}
		check(t, s.Secrets.Insert(ctx, &Secret{Object: NewObject(DefaultTeam, "same")}, Claim{}))
		if err := s.Secrets.Insert(ctx, &Secret{Object: NewObject(DefaultTeam, "same")}, Claim{Key: "k"}); !api.HasCode(err, api.CodeNameTaken) {
			t.Errorf("a second secret of the name: %v", err)
		}
		if id, err := s.Claimed(ctx, DefaultTeam, Claim{Key: "k"}); id != "" || err != nil {
			t.Errorf("a failed create claimed its key: %q, %v", id, err)
		}

		builtin, own := &Template{Object: NewObject(BuiltinTeam, "t")}, &Template{Object: NewObject(DefaultTeam, "t")}
		for _, want := range []*Template{builtin, own} {
			check(t, s.Templates.Insert(ctx, want, Claim{}))
			if got, err := s.Templates.Get(ctx, DefaultTeam, "t"); err != nil || got.ID != want.ID {
				t.Errorf("got %+v, %v, want the template of team %s", got, err, want.TeamID)
			}
		}
	})
}

func TestTheNetworkLogKeepsTheNewestAndGoesWithItsSandbox(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		s := f.a
		ctx := t.Context()
		sb := f.sandbox(DefaultTeam, "s", hire(t, s, "owner", api.RoleOperator))

		batch := map[EventLog][]api.NetworkEvent{SandboxLog(sb.ID): {{Host: "a"}, {Host: "b"}}, SandboxLog("deleted"): {{Host: "c"}}, SecretLog("deleted"): {{Host: "d"}}}
		check(t, errors.Join(s.AppendNetworkEvents(ctx, batch, 3), s.AppendNetworkEvents(ctx, batch, 3)))
		got, err := s.NetworkEvents(ctx, SandboxLog(sb.ID), math.MaxInt64, 10)
		if want := []api.NetworkEvent{{ID: 4, Host: "b"}, {ID: 3, Host: "a"}, {ID: 2, Host: "b"}}; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
		check(t, s.Sandboxes.Delete(ctx, sb.ID))
		if got, err := s.NetworkEvents(ctx, SandboxLog(sb.ID), math.MaxInt64, 10); err != nil || len(got) > 0 {
			t.Errorf("after the delete: %+v, %v", got, err)
		}
	})
}
