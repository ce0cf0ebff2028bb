package template

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// newService returns a Service that can plan and sweep, but has no machines.
func newService(t *testing.T) (*Service, *store.Template) {
	t.Helper()
	dir := t.TempDir()
	db, err := store.Open(t.Context(), filepath.Join(dir, "db"))
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	s := New(Config{Dir: dir, Store: db, Policies: &egress.Service{Store: db}, Secrets: &secret.Service{Store: db}, Log: slog.Default()})
	return s, &store.Template{Object: store.NewObject(store.DefaultTeam, "tools")}
}

func insertSandbox(t *testing.T, s *Service, r *store.Sandbox) {
	t.Helper()
	ctx := t.Context()
	check(t, errors.Join(s.Store.CreateInstallation(ctx, store.Installation{ID: "test"}), s.Store.ReplaceFirstKey(ctx, "digest")))
	owner, err := s.Store.KeyHolder(ctx, "digest")
	check(t, err)
	r.Object, r.OwnerID = store.NewObject(store.DefaultTeam, "sandbox"), owner.ID
	r.HostID, err = s.Store.OnlyHost(ctx)
	r.HostID = cmp.Or(s.hostID, r.HostID)
	check(t, errors.Join(err, s.Store.Sandboxes.Insert(ctx, r, store.Claim{})))
}

func TestOnlyChangedTriggersLeaveTheCache(t *testing.T) {
	t.Parallel()
	s, template := newService(t)
	epochs := map[string]bool{}
	for i, c := range []struct {
		trigger string
		epochs  int
	}{{"a", 1}, {"a", 1}, {"b", 2}, {"b", 2}, {"a", 3}} {
		check(t, s.plan(t.Context(), template, api.TemplateSpec{FromImage: fmt.Sprint("image:", i), Triggers: map[string]string{"k": c.trigger}}))
		if epochs[template.Latest.CacheEpoch] = true; len(epochs) != c.epochs {
			t.Errorf("build %d makes %d epochs, want %d", i+1, len(epochs), c.epochs)
		}
	}
}

func TestBadCopyStepsNameTheirField(t *testing.T) {
	t.Parallel()
	s, template := newService(t)
	text, sum := api.File{Content: new("")}, strings.Repeat("0", 64)
	for _, c := range []struct {
		field, to string
		file      api.File
	}{
		{".destination", "", text},
		{".destination", "/app/", text},
		{".destination", "/run/a", text},
		{"", "a", api.File{}},
		{"", "a", api.File{Content: new(""), Source: "a"}},
		{"", "a", api.File{Content: new(strings.Repeat("a", api.MaxInlineBytes+1))}},
		{".content_base64", "a", api.File{ContentBase64: "!"}},
		{".mode", "a", api.File{Content: new(""), Mode: "rw"}},
		{".mode", "a", api.File{Source: "a", SHA256: sum, Directory: true, Mode: "0644"}},
		{".owner", "a", api.File{Content: new(""), Owner: "a b"}},
		{".sha256", "a", api.File{Source: "a", SHA256: "../a"}},
		{".sha256", "a", api.File{Source: "not uploaded", SHA256: sum}},
	} {
		err := s.plan(t.Context(), template, api.TemplateSpec{FromImage: "image", Steps: []api.Step{{Copy: &api.Copy{Destination: c.to, File: c.file}}}})
		if got, ok := errors.AsType[*api.Error](err); !ok || got.Field != "steps[0].copy"+c.field {
			t.Errorf("%.80s: got %v, want an error about %q", fmt.Sprint(c), err, c.field)
		}
	}
}

func TestVersionsAreKeptWhileRecentOrInUse(t *testing.T) {
	t.Parallel()
	s, template := newService(t)
	ctx := t.Context()
	for version := 1; version <= 8; version++ {
		b := &store.Build{ID: fmt.Sprint(version), Version: version, State: api.BuildReady, FinishedAt: new(time.Now().Add(time.Second))}
		template.Latest = b
		promote(template, b)
		check(t, os.MkdirAll(filepath.Join(s.dirs.build(b.ID), "shape-a"), 0o700))
		for _, path := range []string{s.dirs.root(b.ID), s.dirs.layer(b.ID, 0), s.dirs.log(b.ID)} {
			check(t, os.WriteFile(path, nil, 0o600))
		}
	}
	check(t, s.Store.Templates.Insert(ctx, template, store.Claim{}))
	sandbox := &store.Sandbox{TemplateID: template.ID, Origin: store.Origin{Version: 2}}
	insertSandbox(t, s, sandbox)
	files := func(pattern string) string {
		check(t, s.sweepBuilds(ctx))
		paths, _ := filepath.Glob(filepath.Join(s.dirs.builds(), pattern))
		return strings.ReplaceAll(strings.Join(paths, " "), s.dirs.builds()+"/", "")
	}
	if got, want := files("*/*"), "2/root.img 4/root.img 5/root.img 6/root.img 7/root.img 8/layer-0.tar 8/root.img 8/shape-a"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	check(t, s.CheckVersion(ctx, store.DefaultTeam, template.ID, 2))
	if err := s.CheckVersion(ctx, store.DefaultTeam, template.ID, 3); !strings.Contains(fmt.Sprint(err), "2, 4, 5, 6, 7, 8") {
		t.Errorf("a version that is gone gives %v", err)
	}
	check(t, s.Store.Sandboxes.Delete(ctx, sandbox.ID))
	if got := files("*.log"); got != "4.log 5.log 6.log 7.log 8.log" {
		t.Errorf("with no sandbox, the logs are %s", got)
	}
	check(t, s.Store.Templates.Delete(ctx, template.ID))
	if got := files("*"); got != "" {
		t.Errorf("a deleted template leaves %s", got)
	}
}

func TestOldUploadsAreKeptWhileSomethingNamesThem(t *testing.T) {
	t.Parallel()
	s, template := newService(t)
	template.Latest = &store.Build{ID: "1", Spec: api.TemplateSpec{ArchiveSHA256: "root", Steps: []api.Step{{Copy: &api.Copy{File: api.File{SHA256: "copied"}}}}}}
	check(t, errors.Join(s.Store.Templates.Insert(t.Context(), template, store.Claim{}), os.MkdirAll(s.dirs.archives(), 0o700)))
	insertSandbox(t, s, &store.Sandbox{Workspace: api.Workspace{Files: map[string]api.File{"/a": {SHA256: "placed"}}}})
	wanted := map[string]bool{"root": true, "copied": true, "placed": true, "recent": true, "unnamed": false}
	for sum := range wanted {
		path := s.dirs.archive(store.DefaultTeam, sum)
		check(t, os.WriteFile(path, nil, 0o600))
		if sum != "recent" {
			check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*archiveGrace)))
		}
	}
	check(t, s.sweepBuilds(t.Context()))
	for sum, want := range wanted {
		if _, err := os.Stat(s.dirs.archive(store.DefaultTeam, sum)); (err == nil) != want {
			t.Errorf("%s: got %v, want it kept: %t", sum, err, want)
		}
	}
}
