// Package fleet tests three appliances that share PostgreSQL and a bucket, from
// outside, while hosts, networks and servers fail.
package fleet

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	check      = harness.Check
	contains   = harness.Contains
	eventually = harness.Eventually
)

func must[T any](value T, err error) func(testing.TB) T { return harness.Must(value, err) }

func errOf[T any](_ T, err error) error { return err }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	harness.Equal(t, what, got, want)
}

func refused(t *testing.T, what string, err error, code api.Code) {
	t.Helper()
	if !api.HasCode(err, code) {
		t.Errorf("%s: got %v, want %s", what, err, code)
	}
}

// fleet is the shared one, for one test. The sandboxes that the test leaves are deleted.
type fleet struct{ *harness.Fleet }

func open(t *testing.T) fleet {
	t.Helper()
	f := fleet{harness.SharedFleet(t)}
	t.Cleanup(func() {
		f.Mend(t)
		ctx := context.Background()
		eventually(t, "the test's sandboxes and snapshots are deleted", func() bool {
			sandboxes, err := f.A.Client.ListSandboxes(ctx, api.SandboxFilter{})
			for _, sb := range sandboxes {
				_ = f.A.Client.DeleteSandbox(ctx, sb.ID) // its host may not be back yet
			}
			snapshots, snapshotsErr := f.A.Client.ListSnapshots(ctx, "")
			for _, snapshot := range snapshots {
				_ = f.A.Client.DeleteSnapshot(ctx, snapshot.ID)
			}
			return err == nil && snapshotsErr == nil && len(sandboxes)+len(snapshots) == 0
		})
	})
	return f
}

func on(h *harness.Host) map[string]string { return map[string]string{"name": h.Name} }

// other returns a large host that is not h.
func (f fleet) other(h *harness.Host) *harness.Host {
	if h == f.A {
		return f.B
	}
	return f.A
}

// create makes a sandbox through another host than the one that it asks for.
func (f fleet) create(t *testing.T, h *harness.Host, spec api.SandboxSpec) *api.Sandbox {
	t.Helper()
	c := f.other(h).Client
	spec.Template, spec.HostLabels = h.Tiny(t), on(h)
	sb := must(c.WaitSandbox(t.Context(), must(c.CreateSandbox(t.Context(), spec))(t).ID, nil))(t)
	equal(t, "the new sandbox's host", sb.HostName, h.Name)
	return sb
}

// createFailover makes a sandbox on h that may then go anywhere.
func (f fleet) createFailover(t *testing.T, h *harness.Host) *api.Sandbox {
	t.Helper()
	sb := f.create(t, h, api.SandboxSpec{Egress: toUpstream, Controls: api.Controls{Failover: true, CheckpointEverySeconds: api.MinCheckpointSeconds}})
	return must(h.Client.UpdateSandbox(t.Context(), sb.ID, api.SandboxUpdate{HostLabels: &map[string]string{}}))(t)
}

// await returns a sandbox once a condition holds of it.
func await(t *testing.T, c *client.Client, id, what string, holds func(*api.Sandbox) bool) (sb *api.Sandbox) {
	t.Helper()
	var err error
	held := false
	defer func() {
		if !held {
			t.Logf("last seen: %+v, %v", sb, err)
		}
	}()
	eventually(t, what, func() bool {
		if sb, err = c.GetSandbox(t.Context(), id); err == nil && holds(sb) {
			held = true
		} else {
			time.Sleep(75 * time.Millisecond) // polls take CPU from the guests
		}
		return held
	})
	return sb
}

// park pauses a sandbox, and waits until the bucket has it.
func park(t *testing.T, c *client.Client, id string) {
	t.Helper()
	must(c.PauseSandbox(t.Context(), id))(t)
	await(t, c, id, "the paused sandbox is uploaded", func(sb *api.Sandbox) bool { return sb.Storage.Uploaded })
}

// awaitRecoveryPoint waits until the bucket has a state of the sandbox from after this call.
func awaitRecoveryPoint(t *testing.T, c *client.Client, id string) {
	t.Helper()
	since := time.Now()
	await(t, c, id, "a checkpoint is uploaded", func(sb *api.Sandbox) bool { return sb.RecoveryPointAt != nil && sb.RecoveryPointAt.After(since) })
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn := must(pgx.Connect(t.Context(), url))(t)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func trail(t *testing.T, c *client.Client, id, kind string) (events []api.AuditEvent) {
	t.Helper()
	for event, err := range c.ExportAudit(t.Context(), api.AuditFilter{Sandbox: id, Kinds: []string{kind}}, 0) {
		check(t, err)
		events = append(events, event)
	}
	return events
}

func awaitOnRecord(t *testing.T, c *client.Client, id, action string) {
	t.Helper()
	eventually(t, "the audit trail has the action "+action, func() bool {
		return slices.ContainsFunc(trail(t, c, id, api.AuditLifecycle), func(e api.AuditEvent) bool { return e.Action == action })
	})
}

// remember leaves a word in a guest's process, in its memory, and in a file that is not synced.
func remember(t *testing.T, a *harness.Appliance, id, word string) {
	t.Helper()
	a.Sh(t, id, fmt.Sprintf(`echo %[1]s >/dev/shm/word; echo %[1]s >word; WORD=%[1]s setsid sleep 9999 >/dev/null 2>&1 & echo $! >/dev/shm/pid`, word))
}

func recall(t *testing.T, a *harness.Appliance, id, word string) {
	t.Helper()
	equal(t, "the word in a process, in memory and in a file",
		a.Sh(t, id, `echo $(tr '\0' '\n' </proc/$(cat /dev/shm/pid)/environ | sed -n s/^WORD=//p; cat /dev/shm/word word)`), word+" "+word+" "+word)
}

//go:embed testdata/main.tf
var configuration []byte

// declared is a sandbox that Terraform has made.
type declared struct {
	*api.Sandbox
	fleet    fleet
	dir      string
	failover bool
}

func (f fleet) declare(t *testing.T, failover bool) declared {
	t.Helper()
	d := declared{fleet: f, dir: t.TempDir(), failover: failover}
	check(t, os.WriteFile(filepath.Join(d.dir, "main.tf"), configuration, 0o644))
	d.terraform(t, f.A, "apply", "-auto-approve")
	d.Sandbox = must(f.A.Client.GetSandbox(t.Context(), "declared"))(t)
	return d
}

// terraform runs with every host among the provider's endpoints.
func (d declared) terraform(t *testing.T, first *harness.Host, args ...string) {
	t.Helper()
	endpoints := []string{first.Endpoint}
	for _, h := range d.fleet.Hosts {
		if h != first {
			endpoints = append(endpoints, h.Endpoint)
		}
	}
	cmd := first.TerraformCommand(t, d.dir, append(args, "-no-color", "-input=false")...)
	cmd.Env = append(cmd.Env, client.EnvEndpoint+"=", "TF_VAR_endpoints="+string(must(json.Marshal(endpoints))(t)),
		"TF_VAR_template="+first.Tiny(t), "TF_VAR_failover="+strconv.FormatBool(d.failover))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("terraform %v: %v\n%s", args, err, out)
	}
}

func (d declared) assertEmptyPlan(t *testing.T, first *harness.Host) {
	t.Helper()
	start := time.Now()
	d.terraform(t, first, "plan", "-detailed-exitcode")
	t.Logf("terraform plan is empty, and took %.1f s with host %s as its first endpoint", time.Since(start).Seconds(), first.Name)
}
