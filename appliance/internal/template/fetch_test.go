package template

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/aside"
	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/templates"
)

func TestTheBucketIsEnoughWithEveryHostWiped(t *testing.T) {
	w := newFleet(t)
	a := w.start(setup{fault: denial})
	id, sum := a.build(api.TemplateSpec{}), a.put("content")
	failed := a.settled(a.create(api.TemplateSpec{FromImage: "broken"}), api.BuildFailed).ID
	before := a.get(id)
	if backlog := must(a.Backlog(t.Context()))(t); before.Storage != (api.Storage{SavedHere: true}) || backlog != 3 {
		t.Errorf("in an outage the storage is %+v, and the backlog %d", before.Storage, backlog)
	}
	a.proxy.Set(nil)
	a.drained()
	a.stop()
	b := w.start(setup{id: a.hostID})
	if got := b.get(id); !got.Storage.Uploaded || got.Storage.SavedHere || got.Storage.UploadedBytes == 0 || !got.UpdatedAt.Equal(before.UpdatedAt) {
		t.Errorf("got %+v, updated at %s and before at %s", got.Storage, got.UpdatedAt, before.UpdatedAt)
	}
	origin := must(b.use(id, 0))(t)
	if !b.dirs.lacks(relative.layer(origin.BuildID, 0)) || !slices.Equal(b.Roots(), []string{origin.RootSHA256}) || !b.get(id).Storage.SavedHere {
		t.Errorf("a sandbox fetched the layers, or its root is not known: %v", b.Roots())
	}
	b.build(api.TemplateSpec{FromTemplate: id})
	if got := b.read(sum) + b.log(id, 1) + b.log(failed, 1); got != "content==> working\n==> done\n==> working\n==> failed: no such image\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnOutageOfTheBucketOnlyDelaysUploads(t *testing.T) {
	w := newFleet(t)
	a, b := w.host(), w.start(setup{fault: denial})
	uploaded := a.build(api.TemplateSpec{})
	a.drained()
	a.proxy.Set(denial)
	fresh, sum := a.build(api.TemplateSpec{}), a.put("content")
	if got := must(b.Archive(t.Context(), team, sum))(t); got.Size != 7 || b.read(sum) != "content" {
		t.Errorf("got %+v", got)
	}
	if _, err := b.Archive(t.Context(), store.BuiltinTeam, sum); !api.HasCode(err, api.CodeNotFound) {
		t.Errorf("another team gets %v", err)
	}
	first, second := must(b.use(uploaded, 0))(t), must(b.use(fresh, 0))(t)
	if !slices.Equal(b.Roots(), []string{second.RootSHA256, first.RootSHA256}) {
		t.Errorf("the roots are %v", b.Roots())
	}
	b.build(api.TemplateSpec{FromTemplate: fresh})

	var progress []string
	_, release, err := w.start(setup{fault: buckettest.Silence}).acquire(t.Context(), need{
		team: team, templateID: uploaded, waiter: background(func(status string) { progress = append(progress, status) }),
	})
	check(t, err)
	if release(); !strings.HasPrefix(progress[0], "fetching version 1 of template") {
		t.Errorf("the progress was %q", progress)
	}
}

func TestAFileThatMayComeBackIsNotLost(t *testing.T) {
	w := newFleet(t)
	a, b := w.start(setup{fault: denial}), w.host()
	id, sum := a.build(api.TemplateSpec{}), a.put("content")
	a.stop()
	if _, err := b.use(id, 0); !api.HasCode(err, api.CodeUnavailable) {
		t.Errorf("while its host restarts: %v", err)
	}
	a.lapse()
	if _, err := b.use(id, 0); !strings.Contains(fmt.Sprint(err), "rebuild the template") {
		t.Errorf("with its host lost: %v", err)
	}
	if _, err := b.Archive(t.Context(), team, sum); !api.HasCode(err, api.CodeNotFound) {
		t.Errorf("an archive on a lost host: %v", err)
	}
	a.setup.fault = nil
	w.start(a.setup).drained()
	must(b.use(id, 0))(t)
}

func TestWorkWaitsForAFileThatMayComeBack(t *testing.T) {
	w := newFleet(t)
	a, b := w.host(), w.start(setup{fault: denial})
	uploaded := a.build(api.TemplateSpec{})
	a.drained()
	a.proxy.Set(denial)
	local := a.build(api.TemplateSpec{})
	a.stop()

	brief := need{team: team, templateID: local, waiter: waiter{request.progress, minBackoff}}
	if _, _, err := b.acquire(t.Context(), brief); !api.HasCode(err, api.CodeUnavailable) {
		t.Errorf("once its patience is spent: %v", err)
	}
	for _, c := range []struct {
		parent string
		mend   func()
	}{{uploaded, func() { b.proxy.Set(nil) }}, {local, func() { w.start(setup{id: a.hostID, dir: a.setup.dir, fault: denial}) }}} {
		child := b.create(api.TemplateSpec{FromTemplate: c.parent})
		eventually(t, "the build waits", func() bool {
			build := b.get(child).LatestBuild
			return build.State != api.BuildBuilding || strings.HasPrefix(build.StatusMessage, "waiting up to")
		})
		c.mend()
		b.settled(child, api.BuildReady)
	}
}

func TestACorruptCopyIsNeitherFetchedNorUploaded(t *testing.T) {
	w := newFleet(t)
	a := w.start(setup{fault: denial})
	id, sum := a.build(api.TemplateSpec{}), a.put("content")
	corrupt := func(path string) {
		content := must(os.ReadFile(path))(t)
		content[0] ^= 1
		check(t, errors.Join(os.Remove(path), os.WriteFile(path, content, 0o444)))
	}
	corrupt(a.dirs.root(a.record(id).Current.ID))
	b := w.host()
	if _, err := b.use(id, 0); !api.HasCode(err, api.CodeConflict) || len(b.Roots()) > 0 {
		t.Errorf("got %v", err)
	}
	a.stop()
	corrupt(a.dirs.archive(team, sum))
	a.setup.fault = nil
	w.start(a.setup).drained()
	if f := must(b.Store.TemplateFile(t.Context(), relative.archive(team, sum)))(t); f.Uploaded {
		t.Error("a corrupt archive was uploaded")
	}
}

func TestADamagedUploadIsMendedOrBuiltAgain(t *testing.T) {
	w := newFleet(t)
	a, b := w.host(), w.host()
	mended, lost, builtin, sum := a.build(api.TemplateSpec{}), a.build(api.TemplateSpec{}), a.get(templates.All()[0].Name).ID, a.put("content")
	must(a.use(builtin, 0))(t)
	a.drained()
	w.damage()
	must(b.use(mended, 0))(t)
	b.drained()
	a.lose()
	b.lose()

	c := w.host()
	must(c.use(mended, 0))(t)
	if _, err := c.use(lost, 0); !strings.Contains(fmt.Sprint(err), "damaged in the bucket") || !strings.Contains(fmt.Sprint(err), "rebuild") || c.get(lost).Storage.Uploaded {
		t.Errorf("got %v", err)
	}
	if got := must(c.use(builtin, 0))(t); got.Version != 2 {
		t.Errorf("the built-in template is at version %d", got.Version)
	}
	if _, err := c.Upload(t.Context(), team, sum, "sha256"); !api.HasCode(err, api.CodeInvalid) {
		t.Errorf("a damaged archive gives %v", err)
	}
	c.put("content")
	c.drained()
	c.lose()
	if got := w.host().read(sum); got != "content" {
		t.Errorf("the archive that was sent again has %q", got)
	}
}

func TestSweepsKeepWhatIsNamedAndWhatAHostMade(t *testing.T) {
	w := newFleet(t)
	a, b, ctx := w.host(), w.host(), t.Context()
	copied, placed, unnamed := a.put("copied"), a.put("placed"), a.put("unnamed")
	id := b.build(api.TemplateSpec{Steps: []api.Step{{Copy: &api.Copy{Destination: "/a", File: api.File{Source: "a", SHA256: copied}}}}})
	gone := b.build(api.TemplateSpec{})
	insertSandbox(t, a.Service, &store.Sandbox{Workspace: api.Workspace{Files: map[string]api.File{"/a": {SHA256: placed}}}})
	a.drained()
	b.drained()
	fetched, deleted := must(a.use(id, 0))(t).BuildID, must(a.use(gone, 0))(t).BuildID
	b.read(placed)
	check(t, a.Delete(ctx, team, gone))
	check(t, a.pruneFleet(ctx, time.Now().Add(2*archiveGrace)))
	// Two archives, and a root image, a layer and a log.
	if live := must(a.LiveParcels(ctx))(t); len(live) != 5 {
		t.Errorf("%d parcels are live", len(live))
	}
	files := []string{relative.build(fetched), relative.build(deleted), relative.archive(team, copied), relative.archive(team, placed), relative.archive(team, unnamed)}
	left := func(h *host, age time.Duration) (has []bool) {
		for _, name := range files {
			_ = os.Chtimes(h.dirs.of(name), time.Time{}, time.Now().Add(-age)) // some are not there
		}
		h.sweepNow()
		for _, name := range files {
			has = append(has, !h.dirs.lacks(name))
		}
		return has
	}
	const day = archiveGrace + time.Minute
	got := fmt.Sprint(left(a, 0), left(a, day), left(b, day), len(a.Roots()), len(b.Roots()))
	if want := "[true false true true true] [false false true true false] [true false false false false] 0 1"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	must(a.Parcels.Collect(ctx, a.LiveParcels))(t)
	b.lose()
	must(a.use(id, 0))(t)
}

func TestFilesFromBeforeTheBucketAreUploaded(t *testing.T) {
	w := newSingle(t)
	a := w.start(setup{noBucket: true})
	id, sum := a.build(api.TemplateSpec{}), a.put("content")
	a.rebuild(id)
	a.stop()

	// The record goes to a fleet's database as it is.
	f := worldOn(t, postgres(t))
	check(t, f.connect().Templates.Insert(t.Context(), a.record(id), store.Claim{}))
	a = f.start(setup{id: a.hostID, dir: a.setup.dir})
	a.drained()
	a.lose()
	b := f.host()
	must(b.use(id, 1))(t)
	b.build(api.TemplateSpec{FromTemplate: id})
	if got := b.read(sum) + b.log(id, 2); got != "content==> working\n==> done\n" {
		t.Errorf("got %q", got)
	}
}

func TestARestoreKeepsAVersionThatIsUploaded(t *testing.T) {
	w := newSingle(t)
	a := w.host()
	uploaded := a.build(api.TemplateSpec{})
	a.drained()
	a.proxy.Set(buckettest.Refusal(http.StatusNotFound, "NoSuchBucket"))
	local := a.build(api.TemplateSpec{})
	a.stop()
	dir := t.TempDir()
	b := w.start(setup{id: a.hostID, dir: dir, before: func(s *Service) {
		check(t, s.AfterRestore(t.Context(), aside.Shelf{DataDir: dir, Name: "restore"}))
	}})
	if kept, rebuilt := must(b.use(uploaded, 0))(t), must(b.use(local, 0))(t); kept.Version != 1 || rebuilt.Version != 2 {
		t.Errorf("the versions are %d and %d", kept.Version, rebuilt.Version)
	}
}
