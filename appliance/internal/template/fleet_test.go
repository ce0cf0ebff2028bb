package template

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
	"github.com/ingle-sh/ingle/templates"
)

func TestAnotherHostFollowsABuild(t *testing.T) {
	w := newFleet(t)
	a, b, letGo := w.host(), w.host(), w.holdBuilds()
	created := a.get(a.create(api.TemplateSpec{}))
	eventually(t, "progress shows", func() bool { return b.get(created.ID).LatestBuild.StatusMessage == "working" })
	if !b.get(created.ID).UpdatedAt.Equal(created.UpdatedAt) || must(a.Backlog(t.Context()))(t) != 1 || must(b.Backlog(t.Context()))(t) != 0 {
		t.Error("progress is an update, or the build is not in its own host's backlog alone")
	}
	stream := must(b.FollowBuildLog(t.Context(), team, created.ID, 1))(t)
	defer stream.Close()
	log := bufio.NewReader(stream)
	first := must(log.ReadString('\n'))(t)
	letGo()
	if got := first + string(must(io.ReadAll(log))(t)); got != "==> working\n==> done\n" {
		t.Errorf("the log is %q", got)
	}
	if got := b.settled(created.ID, api.BuildReady); got.Version != 1 || got.LatestBuild.StatusMessage != "" {
		t.Errorf("got %+v", got.LatestBuild)
	}
}

func TestAnotherHostEndsABuild(t *testing.T) {
	w := newFleet(t)
	a, b, ctx, letGo := w.host(), w.host(), t.Context(), w.holdBuilds()
	cancelled, superseded, deleted := a.create(api.TemplateSpec{}), a.create(api.TemplateSpec{}), a.create(api.TemplateSpec{})
	stale := []*store.Template{a.record(cancelled), a.record(superseded), a.record(deleted)}
	must(b.Cancel(ctx, team, cancelled))(t)
	must(b.Update(ctx, team, superseded, api.TemplateSpec{Name: "newer", FromImage: "other"}))(t)
	check(t, b.Delete(ctx, team, deleted))
	a.drained()
	// These are ends that come before the host has noticed.
	for _, r := range stale {
		r.Latest.State, r.Latest.FinishedAt = api.BuildReady, new(store.Now())
		check(t, a.finish(r.Latest, r.Object, nil))
	}
	letGo()
	if b.settled(cancelled, api.BuildCancelled).Version != 0 || fmt.Sprint(a.settled(superseded, api.BuildReady).Versions) != "[2]" {
		t.Error("a build that had been ended became a version")
	}
	a.lose()
	if got := b.log(cancelled, 1); !strings.Contains(got, errCancelled.Error()) {
		t.Errorf("with its host gone, a cancelled build's log is %q", got)
	}
}

func TestHostsThatNeedOneTemplateAtOnceBuildItOnce(t *testing.T) {
	w := newFleet(t)
	hosts := []*host{w.host(), w.host(), w.host()}
	builtin := hosts[0].get(templates.All()[0].Name).ID
	var users sync.WaitGroup
	for _, h := range hosts {
		users.Go(func() {
			if _, err := h.use(builtin, 0); err != nil {
				t.Error(err)
			}
		})
		users.Go(func() {
			automatic, err := h.FromImage(t.Context(), &store.Sandbox{Object: store.NewObject(team, "box")}, api.SandboxSpec{FromImage: "image"})
			if err == nil {
				_, err = h.use(automatic.ID, 0)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	if users.Wait(); w.attempts.Load() != 2 {
		t.Errorf("two templates took %d builds", w.attempts.Load())
	}
}

func TestADrainingHostPassesBuildsOn(t *testing.T) {
	w := newFleet(t)
	a := w.host()
	check(t, a.Store.SetDraining(t.Context(), a.hostID, true))
	a.stop()
	a = w.start(a.setup)
	if id := a.build(api.TemplateSpec{}); a.record(id).Latest.HostID != a.hostID {
		t.Error("with no other host, the build ran elsewhere")
	}
	b := w.host()
	if id := a.build(api.TemplateSpec{}); a.record(id).Latest.HostID != b.hostID {
		t.Error("the build ran on the draining host")
	}
}

func TestTheStewardTakesOverALostHostsBuild(t *testing.T) {
	w := newFleet(t)
	a, letGo := w.host(), w.holdBuilds()
	id := a.create(api.TemplateSpec{})
	first := a.record(id).Latest.ID
	other := w.host()
	if check(t, other.takeOver(t.Context())); a.record(id).Latest.ID != first {
		t.Fatal("a start or a takeover took a live host's build")
	}
	other.lose()
	a.lapse()
	b := w.start(setup{lease: 2 * time.Second})
	eventually(t, "the cut-off host stops", func() bool { return a.runOf(id) == nil })
	letGo()
	if got := b.settled(id, api.BuildReady); got.Version != 1 || b.record(id).Latest.HostID != b.hostID {
		t.Errorf("got %+v", b.record(id).Latest)
	}
	must(a.use(id, 0))(t)
}

func TestAHostRestartsItsOwnBuildsAndThoseWithNone(t *testing.T) {
	w := newFleet(t)
	a, letGo := w.host(), w.holdBuilds()
	own, hostless := a.create(api.TemplateSpec{}), a.create(api.TemplateSpec{})
	a.stop()
	must(a.Store.AmendTemplate(t.Context(), hostless, func(r *store.Template) error { r.Latest.HostID = ""; return nil }))(t)
	letGo()
	b := w.host()
	if b.settled(hostless, api.BuildReady); b.runOf(own) != nil || !b.record(own).Building() {
		t.Error("a host started another's build")
	}
	w.start(a.setup).settled(own, api.BuildReady)
}

func TestABuildOutlastsTheDatabase(t *testing.T) {
	t.Parallel()
	database := &pgtest.Server{}
	check(t, database.Start())
	t.Cleanup(database.Close)
	url := must(database.NewDatabase())(t)
	w := worldOn(t, func() *store.Store { return storetest.Join(t, url) })
	a := w.host()
	parent := a.build(api.TemplateSpec{})
	letGo := w.holdBuilds()
	plain, child := a.create(api.TemplateSpec{}), a.create(api.TemplateSpec{FromTemplate: parent})
	r := a.runOf(child)
	database.Crash()
	letGo()
	eventually(t, "the child waits", func() bool { return strings.Contains(r.progress(), "database") })
	if len(a.Roots()) != 1 {
		t.Errorf("the roots are %v", a.Roots())
	}
	check(t, database.Start())
	eventually(t, "the database answers", func() bool { return a.Store.Ping(t.Context()) == nil })
	a.settled(plain, api.BuildReady)
	a.settled(child, api.BuildReady)
}

func TestPruningGoesByTheRecordAsItIsNow(t *testing.T) {
	w := newFleet(t)
	a, b, ctx := w.host(), w.host(), t.Context()
	id := a.build(api.TemplateSpec{})
	for range keptEarlier {
		a.rebuild(id)
	}
	// Another host reads the record when version 1 is due to go, and acts later.
	must(b.use(id, 1))(t)
	a.rebuild(id)
	stale := b.record(id)
	stale.Earlier[0].AcquiredAt = time.Time{}
	a.rebuild(id)
	check(t, b.retire(ctx, stale))
	if got := fmt.Sprint(a.get(id).Versions); got != "[1 3 4 5 6 7]" {
		t.Errorf("the versions are %s", got)
	}

	ask := func(h *host) *store.Template {
		return must(h.FromImage(ctx, &store.Sandbox{Object: store.NewObject(team, "box")}, api.SandboxSpec{FromImage: "image"}))(t)
	}
	stale = a.record(a.settled(ask(a).ID, api.BuildReady).ID)
	ask(b)
	later := time.Now().Add(2 * automaticGrace)
	if must(a.expire(ctx, stale, later))(t) {
		t.Error("a template expired that another host had just asked for")
	}
	check(t, a.pruneFleet(ctx, later))
	if must(a.Store.Templates.Has(ctx, stale.ID))(t) {
		t.Error("an unused automatic template is kept")
	}
}
