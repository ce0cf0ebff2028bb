package template

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAStepsKeyCoversWhatCanChangeItsResult(t *testing.T) {
	run, open := api.Step{Run: "make"}, reach{Egress: []string{"allow a"}}
	copyOf := func(f api.File) api.Step { return api.Step{Copy: &api.Copy{Destination: "/a", File: f}} }
	upload := copyOf(api.File{Source: "a", SHA256: "1"})
	seen := map[string]string{}
	for name, key := range map[string]string{
		"run":            stepKey("x", run, reach{}),
		"after another":  stepKey("y", run, reach{}),
		"another script": stepKey("x", api.Step{Run: "make "}, reach{}),
		"another kind":   stepKey("x", api.Step{Workdir: "make"}, reach{}),
		"egress":         stepKey("x", run, open),
		"secrets":        stepKey("x", run, reach{Secrets: map[string]store.SecretBinding{"A": {ID: "1"}}}),
		"upload":         stepKey("x", upload, reach{}),
		"another upload": stepKey("x", copyOf(api.File{Source: "a", SHA256: "2"}), reach{}),
		"another owner":  stepKey("x", copyOf(api.File{Source: "a", SHA256: "1", Owner: "b"}), reach{}),
		"empty content":  stepKey("x", copyOf(api.File{Content: new("")}), reach{}),
		"content":        stepKey("x", copyOf(api.File{Content: new("a")}), reach{}),
	} {
		if other, taken := seen[key]; taken {
			t.Errorf("%q and %q have one key", name, other)
		}
		seen[key] = name
	}
	if stepKey("x", upload, reach{}) != stepKey("x", copyOf(api.File{Source: "b", SHA256: "1", Exclude: []string{"c"}}), open) {
		t.Error("a copy's key depends on its labels or on egress")
	}
}

func TestTheCacheKeepsWhatWasUsedLast(t *testing.T) {
	dir := t.TempDir()
	cache := layout(dir).cache()
	for key, age := range map[string]time.Duration{"new": time.Minute, "older": time.Hour, "used": 2 * time.Hour, "expired": cacheAge + time.Hour} {
		file := filepath.Join(dir, key)
		check(t, os.WriteFile(file, []byte("0123456789"), 0o600))
		check(t, os.Chtimes(file, time.Time{}, time.Now().Add(-age)))
		_, err := cache.put(key, "digest", file)
		check(t, err)
	}
	if !cache.take("used-digest", filepath.Join(dir, "taken")) || cache.take("absent-digest", filepath.Join(dir, "other")) {
		t.Fatal("take does not tell which entries are there")
	}
	for _, c := range []struct {
		room    int64
		left    int
		dropped string
	}{{100, 3, "expired"}, {25, 2, "older"}, {10, 1, "new"}} {
		check(t, cache.trim(c.room))
		names, err := cache.index()
		check(t, err)
		if len(names) != c.left || names[c.dropped] != "" {
			t.Errorf("room for %d bytes leaves %v", c.room, names)
		}
	}
}
