package fleet

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// keepCalling runs commands that each add a line to the file "calls", until stop, which says how many.
func keepCalling(t *testing.T, h *harness.Host, id string) (stop func() (calls int, slowest time.Duration)) {
	var calling sync.WaitGroup
	var stopped atomic.Bool
	var calls int
	var slowest time.Duration
	calling.Go(func() {
		for ; !stopped.Load(); calls++ {
			start := time.Now()
			result, err := h.Client.Exec(t.Context(), id, api.ExecRequest{Command: api.Command{Command: "echo >>calls"}})
			if err != nil || result.ExitCode != 0 {
				t.Errorf("call %d: %+v, %v", calls, result, err)
			}
			slowest = max(slowest, time.Since(start))
		}
	})
	stop = func() (int, time.Duration) {
		stopped.Store(true)
		calling.Wait()
		return calls, slowest
	}
	t.Cleanup(func() { stop() })
	return stop
}

func TestADrainLosesNothing(t *testing.T) {
	f, upstream, ctx := open(t), listen(t), t.Context()
	sb := f.declare(t, false)
	source := f.Host(t, sb.HostName)
	via := f.other(source)
	paused := f.create(t, source, api.SandboxSpec{})
	remember(t, source.Appliance, paused.ID, "paused")
	must(via.Client.PauseSandbox(ctx, paused.ID))(t)
	must(via.Client.UpdateSandbox(ctx, paused.ID, api.SandboxUpdate{HostLabels: &map[string]string{}}))(t)
	// This counter does not sync.
	upstream.start(t, source, sb.ID, "agent", `n=0; while :; do n=$((n+1)); timeout 3 wget -qO- http://`+harness.Service+`/agent/$n; sleep 0.3; done`)
	remember(t, source.Appliance, sb.ID, "running")

	stop, start := keepCalling(t, via, sb.ID), time.Now()
	must(via.Client.DrainHost(ctx, source.Name))(t)
	drained := must(via.Client.WaitHostDrained(ctx, source.Name, nil))(t)
	took := time.Since(start)
	upstream.awaitElsewhere(t, "agent", source)
	calls, slowest := stop()
	equal(t, "sandboxes on the drained host", drained.Sandboxes, 0)
	refused(t, "the removal of a host that runs", via.Client.RemoveHost(ctx, source.Name), api.CodeConflict)
	source.Kill(t)

	recall(t, via.Appliance, sb.ID, "running")
	equal(t, "commands that ran", via.Sh(t, sb.ID, "wc -l <calls"), strconv.Itoa(calls))
	equal(t, "the paused sandbox", must(via.Client.GetSandbox(ctx, paused.ID))(t).State, api.SandboxPaused)
	recall(t, via.Appliance, paused.ID, "paused")
	equal(t, "its recovery", must(via.Client.GetSandbox(ctx, sb.ID))(t).LastRecovery, nil)
	upstream.handover(t, source, "agent")
	awaitOnRecord(t, via.Client, sb.ID, api.ActionRelocate)
	t.Logf("the drain took %.1f s. The guest's longest silence was %.1f s. %d commands sent meanwhile ran once each, the slowest in %.1f s",
		took.Seconds(), upstream.assertNeverWentBack(t, "agent").Seconds(), calls, slowest.Seconds())
	sb.assertEmptyPlan(t, via)
}

func TestAFleetWhoseHostsAreAllWipedResumesItsSandboxes(t *testing.T) {
	f, ctx := open(t), t.Context()
	oldHosts := must(f.A.Client.ListHosts(ctx))(t)
	var ids []string
	for _, h := range []*harness.Host{f.A, f.B} {
		id := f.create(t, h, api.SandboxSpec{}).ID
		remember(t, h.Appliance, id, id)
		park(t, h.Client, id)
		ids = append(ids, id)
	}
	eventually(t, "the template is uploaded", func() bool { return must(f.A.Client.GetTemplate(ctx, f.A.Tiny(t)))(t).Storage.Uploaded })
	for _, h := range f.Hosts {
		h.Wipe(t)
	}

	start := time.Now()
	f.Mend(t)
	for _, id := range ids {
		eventually(t, "the sandbox resumes", func() bool {
			_, err := f.C.Client.ResumeSandbox(ctx, id)
			if !api.HasCode(err, api.CodeUnavailable) {
				check(t, err)
			}
			return err == nil
		})
		recall(t, f.C.Appliance, id, id)
		equal(t, "its recovery", must(f.C.Client.GetSandbox(ctx, id))(t).LastRecovery, nil)
	}
	t.Logf("%d sandboxes ran again %.1f s after three empty hosts were started", len(ids), time.Since(start).Seconds())
	equal(t, "a new sandbox of the template", f.A.Sh(t, f.create(t, f.C, api.SandboxSpec{}).ID, "echo $((6*7))"), "42")

	var err error
	for _, h := range oldHosts {
		err = errors.Join(err, f.A.Client.RemoveHost(ctx, h.ID))
	}
	equal(t, "the hosts once the old ones are removed", fmt.Sprint(len(must(f.A.Client.ListHosts(ctx))(t)), err), "3 <nil>")
}
