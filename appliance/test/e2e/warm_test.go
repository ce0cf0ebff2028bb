package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// awaitPool returns the warm guests, once a template has so many and the host no others.
func awaitPool(t *testing.T, a *harness.Appliance, template string, count int) (guests []harness.Footprint) {
	t.Helper()
	var ids []string
	harness.Eventually(t, "the pool is as large as it should be", func() bool {
		ids = nil
		for _, home := range must(filepath.Glob(filepath.Join(a.DataDir, "sandboxes", "*.next")))(t) {
			ids = append(ids, strings.TrimSuffix(filepath.Base(home), ".next"))
		}
		return len(ids) == count && must(a.Client.GetTemplate(t.Context(), template))(t).WarmReady == count
	})
	for _, id := range ids {
		guests = append(guests, harness.FootprintOf(t, id))
	}
	return guests
}

func among(guests []harness.Footprint, id string) bool {
	return slices.ContainsFunc(guests, func(g harness.Footprint) bool { return g.ID == id })
}

func awaitGone(t *testing.T, a *harness.Appliance, guests ...harness.Footprint) {
	t.Helper()
	for _, g := range guests {
		g.NetNamespace = "" // the next guest's may have its number
		harness.Eventually(t, "nothing is left of a warm guest", func() bool { return len(g.Traces(t, a.DataDir)) == 0 })
	}
}

func setPool(t *testing.T, a *harness.Appliance, spec api.TemplateSpec, count int) (*api.Template, error) {
	spec.WarmPool = count
	return a.Client.UpdateTemplate(t.Context(), spec.Name, spec)
}

func TestAWarmGuestBecomesOneSandbox(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	service := harness.Serve(t, harness.Service, answer("served"))
	token := createSecret(t, a, "real-token", api.SecretAuth{Type: api.AuthBearer}, harness.Service)
	template := must(build(t, a, api.TemplateSpec{FromTemplate: a.Tiny(t), WarmPool: 2, Startup: api.Startup{StartCmd: "exec sleep 9999"}}))(t)
	pool := awaitPool(t, a, template.ID, 2)
	equal(t, "sandboxes of the template", len(must(a.Client.ListSandboxes(ctx, api.SandboxFilter{Template: template.ID}))(t)), 0)

	first := a.Sandbox(t, api.SandboxSpec{
		Name: "warm-first", Template: template.ID, Env: map[string]string{"WHO": "first"}, Secrets: map[string]string{"TOKEN": token.ID},
		Egress: &api.EgressRules{Allow: []api.EgressRule{{Host: harness.Service}}},
	})
	refused(t, errOf(a.Client.CreateSandbox(ctx, api.SandboxSpec{Name: first.Name, Template: template.ID})), api.CodeNameTaken, "name")
	second := a.Sandbox(t, api.SandboxSpec{Template: template.ID})
	if !among(pool, first.ID) || len(harness.VMMProcesses(t, first.ID)) != 1 || first.ID == second.ID {
		t.Fatalf("the pool had %q, and the sandboxes are %s and %s", pool, first.ID, second.ID)
	}
	equal(t, "the default name", second.Name, "sandbox-"+second.ID[:8])
	const self = `echo $(hostname) $(cat /etc/hostname /etc/machine-id) "[$WHO]" $(pidof sleep | wc -w)`
	equal(t, "the first", a.Sh(t, first.ID, self), "warm-first warm-first "+strings.ReplaceAll(first.ID, "-", "")+" [first] 1")
	equal(t, "the second", a.Sh(t, second.ID, self), second.Name+" "+second.Name+" "+strings.ReplaceAll(second.ID, "-", "")+" [] 1")
	const fetch = `wget -qO- --header "Authorization: Bearer $TOKEN" http://broker.internal/TOKEN/ 2>&1 || wget -qO- http://` + harness.Service + ` 2>&1; true`
	equal(t, "the first's egress", a.Sh(t, first.ID, fetch), "served")
	equal(t, "what the upstream got", service.Requests()[0].Header.Get("Authorization"), "Bearer real-token")
	contains(t, "the second's egress", a.Sh(t, second.ID, fetch), "403")
	events := must(a.Client.AuditPage(ctx, api.AuditFilter{Sandbox: first.ID, Kinds: []string{api.AuditLifecycle}}, "", 10))(t).Items
	equal(t, "its trail", events[0].Action+" "+events[0].Text, "create from the warm pool")

	a.Sh(t, first.ID, startMarker+"; echo mine >/workspace/file")
	must(a.Client.PauseSandbox(ctx, first.ID))(t)
	equal(t, "its process after a pause", a.Sh(t, first.ID, markerState), "alive")
	footprint := harness.FootprintOf(t, first.ID)
	check(t, a.Client.DeleteSandbox(ctx, first.ID))
	awaitGone(t, a, footprint)

	pool = awaitPool(t, a, template.ID, 2)
	larger := a.Sandbox(t, api.SandboxSpec{Template: template.ID, Size: api.Size{DiskMiB: 640}})
	equal(t, "a sandbox of another size is from the pool", among(pool, larger.ID), false)
	equal(t, "the next one's files", a.Sh(t, a.Sandbox(t, api.SandboxSpec{Template: template.ID}).ID, "ls /workspace"), "")
	must(setPool(t, a, template.TemplateSpec, 0))(t)
	awaitPool(t, a, template.ID, 0)
}

func TestAWarmPoolFollowsItsTemplateAndOutlastsFaults(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	spec := must(build(t, a, api.TemplateSpec{FromTemplate: a.Tiny(t)}))(t).TemplateSpec
	refused(t, errOf(setPool(t, a, spec, api.MaxWarmPool+1)), api.CodeInvalid, "warm_pool")
	pooled := must(setPool(t, a, spec, 1))(t)
	equal(t, "the pool, and the builds so far", [2]int{pooled.WarmPool, pooled.LatestBuild.Version}, [2]int{1, 1})

	old := awaitPool(t, a, spec.Name, 1)
	spec.Steps = []api.Step{{Env: map[string]string{"VERSION": "2"}}}
	must(setPool(t, a, spec, 1))(t)
	must(a.Client.WaitTemplate(ctx, spec.Name, nil))(t)
	equal(t, "a new sandbox's version", a.Sh(t, a.Sandbox(t, api.SandboxSpec{Template: spec.Name}).ID, "echo $VERSION"), "2")
	awaitGone(t, a, old...)

	// Without its home, it fails only once it has been taken.
	broken := awaitPool(t, a, spec.Name, 1)[0].ID
	check(t, os.RemoveAll(filepath.Join(a.DataDir, "sandboxes", broken+".next", "guest")))
	equal(t, "a sandbox whose warm guest was broken", a.Sandbox(t, api.SandboxSpec{Template: spec.Name}).ID, broken)
	equal(t, "its version", a.Sh(t, broken, "echo $VERSION"), "2")

	dead := awaitPool(t, a, spec.Name, 1)[0].ID
	pid := harness.VMMProcesses(t, dead)[0]
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	harness.Eventually(t, "the appliance has reaped the VMM", func() bool { return syscall.Kill(pid, 0) != nil })
	ready := must(a.Client.GetTemplate(ctx, spec.Name))(t).WarmReady
	// Its home goes before its replacement comes.
	if _, err := os.Stat(filepath.Join(a.DataDir, "sandboxes", dead+".next")); ready > 0 && err == nil {
		t.Error("a dead guest counts as ready")
	}
	must(setPool(t, a, spec, 1))(t) // which has the pool looked at now

	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		old = awaitPool(t, a, spec.Name, 1)
		if a.Stop(t, signal); signal == syscall.SIGTERM {
			awaitGone(t, a, old...)
		}
		a.Launch(t)
		awaitGone(t, a, old...)
	}
	old = awaitPool(t, a, spec.Name, 1)
	check(t, a.Client.DeleteTemplate(ctx, spec.Name))
	awaitGone(t, a, old...)
}
