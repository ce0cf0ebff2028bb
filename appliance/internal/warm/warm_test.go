package warm

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func TestAPoolWhoseGuestsDoNotLastIsTriedOnce(t *testing.T) {
	ctx := t.Context()
	db, err := store.Open(ctx, filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for _, name := range []string{"fails", "vanishes"} {
		if err := db.Templates.Insert(ctx, &store.Template{Object: store.NewObject(store.DefaultTeam, name), Current: &store.Build{}, WarmPool: 2}, store.Claim{}); err != nil {
			t.Fatal(err)
		}
	}
	pools := &Pools{Store: db, Fits: func(context.Context, []Place) (bool, error) { return true, nil }}
	broken, tries, rounds := errors.New("broken"), map[string]int{}, 0
	err = pools.tend(ctx, func() bool { rounds++; return rounds < 10 }, func(_ context.Context, of *store.Template) error {
		if tries[of.Name]++; of.Name == "fails" {
			return broken
		}
		return nil
	})
	if !errors.Is(err, broken) || !maps.Equal(tries, map[string]int{"fails": 1, "vanishes": 1}) {
		t.Errorf("got %v after the tries %v", err, tries)
	}
}
