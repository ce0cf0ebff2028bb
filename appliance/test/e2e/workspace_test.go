package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func textFile(content string) api.File { return api.File{Content: &content} }

// prepared updates a sandbox, and waits for the preparation that follows.
func prepared(t *testing.T, a *harness.Appliance, id string, update api.SandboxUpdate) (*api.Sandbox, error) {
	t.Helper()
	must(a.Client.UpdateSandbox(t.Context(), id, update))(t)
	return a.Client.WaitSandbox(t.Context(), id, nil)
}

func TestAWorkspaceIsPreparedOnce(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	const setup = "\ufeff#!/bin/sh -e\r\necho run >>/workspace/runs\r\necho waiting\r\nuntil [ -e /run/go ]; do sleep 0.2; done\r\n"
	id := must(a.Client.CreateSandbox(ctx, api.SandboxSpec{Template: a.Tiny(t), Controls: api.Controls{PauseAfterSeconds: 1}, Workspace: api.Workspace{
		Files:       map[string]api.File{"/workspace/tool.sh": {Content: new("#!/bin/sh\r\ntrue\r\n"), Mode: "0755"}},
		SetupScript: setup, DesiredState: api.SandboxPaused,
		Startup: api.Startup{StartCmd: "echo first >>/run/started; exec sleep 9999", ReadyCmd: "test -e /run/started"},
	}}))(t).ID
	t.Cleanup(func() { check(t, a.Client.DeleteSandbox(context.Background(), id)) })
	get := func() *api.Sandbox { return must(a.Client.GetSandbox(ctx, id))(t) }

	t.Run("it outlasts a kill, a timer and a pause", func(t *testing.T) {
		a.Sh(t, id, "until [ -e /workspace/runs ]; do sleep 0.2; done")
		a.Stop(t, syscall.SIGKILL)
		a.Launch(t)
		equal(t, "the step", get().Preparation.Step, api.StepSetupScript)
		must(a.Client.PauseSandbox(ctx, id))(t)
		contains(t, "a pause midway", refused(t, errOf(a.Client.WaitSandbox(ctx, id, nil)), api.CodeGuestFailed, api.StepSetupScript), "paused")
		must(a.Client.PrepareSandbox(ctx, id))(t)
		a.Sh(t, id, "(sleep 2; touch /run/go) &")
		sb := must(a.Client.WaitSandbox(ctx, id, nil))(t)
		equal(t, "the state", fmt.Sprint(sb.State, " ", sb.Preparation.State, " ", *sb.Preparation.SetupVersion), "paused ready 0")
	})
	t.Run("an edit of the script wakes nothing", func(t *testing.T) {
		sb := must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{
			SetupScript: new("echo again >>/workspace/runs\nwget -q http://" + harness.Service + " || :\n/workspace/tool.sh\necho unreached >>/workspace/runs"), PauseAfterSeconds: new(0),
		}))(t)
		equal(t, "the state", fmt.Sprint(sb.State, " ", sb.Preparation.State), "paused ready")
	})
	t.Run("a failure is explained, and kept until it is mended", func(t *testing.T) {
		sb, err := prepared(t, a, id, api.SandboxUpdate{SetupVersion: new(1)})
		contains(t, "the failure", refused(t, err, api.CodeGuestFailed, api.StepSetupScript), "exit code 127", "tool.sh: not found", "Egress denied", harness.Service, "CRLF")
		equal(t, "the state", sb.State, api.SandboxPaused)
		equal(t, "after another update", must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{Env: &map[string]string{"A": "b"}}))(t).Preparation.State, api.PreparationFailed)
		equal(t, "with the version set back", must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{SetupVersion: new(0)}))(t).Preparation.State, api.PreparationReady)
		equal(t, "what ran", a.Sh(t, id, "cat /workspace/runs /run/started | xargs; wc -c </workspace/tool.sh"), "run again first\n17")
	})
	t.Run("a start command is replaced, and a fork keeps it", func(t *testing.T) {
		_, err := prepared(t, a, id, api.SandboxUpdate{StartCmd: new("echo no port; exit 3"), ReadyCmd: new("false"), DesiredState: new(api.SandboxState(""))})
		contains(t, "the failure", refused(t, err, api.CodeGuestFailed, api.StepStartCmd), "exit code 3", "no port")
		_, err = prepared(t, a, id, api.SandboxUpdate{StartCmd: new("echo listening; exec sleep 8888"), ReadyCmd: new("echo not yet; false"), ReadyTimeoutSeconds: new(3)})
		contains(t, "the timeout", refused(t, err, api.CodeGuestFailed, api.StepReadyCmd), "3 seconds", "listening")
		must(prepared(t, a, id, api.SandboxUpdate{ReadyCmd: new("")}))(t)

		const sleepers = "ps -o args | grep '^sleep [89]'; :"
		fork := must(a.Client.CreateSandbox(ctx, api.SandboxSpec{FromSandbox: id, Workspace: api.Workspace{SetupScript: "echo fork >>/workspace/runs"}}))(t).ID
		defer func() { check(t, a.Client.DeleteSandbox(ctx, fork)) }()
		equal(t, "the fork's start command", must(a.Client.WaitSandbox(ctx, fork, nil))(t).StartCmd, "")
		equal(t, "in the fork", a.Sh(t, fork, "tail -n 1 /workspace/runs; "+sleepers), "fork\nsleep 8888")

		sb := must(prepared(t, a, id, api.SandboxUpdate{Files: &map[string]api.File{}, SetupScript: new(""), StartCmd: new("")}))(t)
		equal(t, "with all removed", *sb.Preparation, api.Preparation{State: api.PreparationReady})
		equal(t, "what is left", a.Sh(t, id, "ls /workspace/tool.sh; "+sleepers), "/workspace/tool.sh")
	})
}

func TestAMoveKeepsOnlyThePersistentPaths(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	spec := api.TemplateSpec{Name: "moving", FromTemplate: a.Tiny(t)}
	template := must(a.Client.CreateTemplate(ctx, spec))(t).ID
	t.Cleanup(func() { check(t, a.Client.DeleteTemplate(context.Background(), template)) })
	local := filepath.Join(t.TempDir(), "app.conf")
	check(t, os.WriteFile(local, []byte("declared"), 0o600))
	upload := must(a.Client.UploadArchive(ctx, local))(t)
	id := a.Sandbox(t, api.SandboxSpec{Template: template, Workspace: api.Workspace{
		Files:       map[string]api.File{"/etc/app.conf": {Source: local, SHA256: upload.SHA256}, "/workspace/notes": textFile("declared")},
		SetupScript: "echo run >>/workspace/runs", DesiredState: api.SandboxPaused,
		Startup: api.Startup{StartCmd: "echo sandbox >>/run/started"},
	}}).ID
	a.Sh(t, id, `mkdir -p /srv/data; for f in /workspace/notes /etc/app.conf /srv/data/f /var/lib/docker/f /etc/mine; do echo mine >$f; done`)
	must(a.Client.PauseSandbox(ctx, id))(t)
	before := must(a.Client.CreateSnapshot(ctx, api.SnapshotSpec{Sandbox: id}))(t).ID
	t.Cleanup(func() { check(t, a.Client.DeleteSnapshot(context.Background(), before)) })

	spec.Steps, spec.PersistentPaths = []api.Step{{Run: "echo new >/etc/release"}}, []string{"/srv"}
	spec.Startup = api.Startup{StartCmd: "echo template >>/run/started", ReadyCmd: "test -e /run/started"}
	must(a.Client.UpdateTemplate(ctx, template, spec))(t)
	must(a.Client.WaitTemplate(ctx, template, nil))(t)
	sb := must(a.Client.GetSandbox(ctx, id))(t)
	equal(t, "the versions", fmt.Sprint(sb.TemplateVersion, sb.LatestTemplateVersion), "1 2")
	refused(t, errOf(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{TemplateVersion: new(3)})), api.CodeInvalid, "template_version")
	sb = must(prepared(t, a, id, api.SandboxUpdate{TemplateVersion: new(2)}))(t)
	equal(t, "after the move", fmt.Sprintf("%s %d %s", sb.State, sb.TemplateVersion, sb.PersistentPaths), "stopped 2 [/workspace /home /srv]")

	const files = `for f in /workspace/runs /workspace/notes /srv/data/f /var/lib/docker/f /etc/app.conf /etc/mine /etc/release /run/started; do
		echo $(cat $f 2>/dev/null || echo none); done | xargs`
	a.Sh(t, id, "true")
	equal(t, "the state after a boot by use", must(a.Client.WaitSandbox(ctx, id, nil))(t).State, api.SandboxRunning)
	equal(t, "the files", a.Sh(t, id, files), "run mine mine mine declared none new template sandbox")

	// A later boot discards nothing, and a setup script that it ends is not run again.
	must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{SetupScript: new("echo later >/etc/mine; sync; touch /run/begun; sleep 9999"), SetupVersion: new(1)}))(t)
	a.Sh(t, id, "until [ -e /run/begun ]; do sleep 0.2; done")
	check(t, syscall.Kill(harness.VMMProcesses(t, id)[0], syscall.SIGKILL))
	contains(t, "a crash in the setup", refused(t, errOf(a.Client.WaitSandbox(ctx, id, nil)), api.CodeGuestFailed, api.StepSetupScript), "was lost")
	equal(t, "the files after another boot", a.Sh(t, id, files), "run mine mine mine declared later new template sandbox")

	equal(t, "the version after a rollback", must(a.Client.RollBackSandbox(ctx, id, before))(t).TemplateVersion, 1)
	equal(t, "the files after it", a.Sh(t, id, files), "run mine mine mine mine mine none sandbox")
}

func TestPausedWorkspacesWaitTheirTurn(t *testing.T) {
	a, ctx := harness.Start(t, "--cpu-overcommit", fmt.Sprint(1.01/float64(runtime.NumCPU()))), t.Context()
	spec := api.SandboxSpec{Template: a.Tiny(t), Workspace: api.Workspace{SetupScript: "true", DesiredState: api.SandboxPaused}}
	ids := make([]string, 3)
	inParallel := func(change func(i int) (*api.Sandbox, error)) {
		var changes sync.WaitGroup
		for i := range ids {
			changes.Go(func() {
				sb, err := change(i)
				if err == nil {
					ids[i] = sb.ID
					sb, err = a.Client.WaitSandbox(ctx, sb.ID, nil)
				}
				if err != nil || sb.State != api.SandboxPaused || *sb.Preparation.SetupVersion != sb.SetupVersion {
					t.Errorf("got %+v and %v", sb, err)
				}
			})
		}
		changes.Wait()
	}
	inParallel(func(int) (*api.Sandbox, error) { return a.Client.CreateSandbox(ctx, spec) })
	inParallel(func(i int) (*api.Sandbox, error) {
		return a.Client.UpdateSandbox(ctx, ids[i], api.SandboxUpdate{SetupVersion: new(1)})
	})

	// Room that a sandbox has no plan to give up is not waited for.
	equal(t, "the desired state after a resume", must(a.Client.ResumeSandbox(ctx, ids[0]))(t).DesiredState, api.SandboxRunning)
	refused(t, errOf(a.Client.CreateSandbox(ctx, spec)), api.CodeNoCapacity, "")
	_, err := prepared(t, a, ids[1], api.SandboxUpdate{SetupVersion: new(2)})
	contains(t, "a preparation with no room", refused(t, err, api.CodeGuestFailed, api.StepSetupScript), "--cpu-overcommit")
	for _, id := range ids {
		check(t, a.Client.DeleteSandbox(ctx, id))
	}
}
