package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// withPaused returns a rig with copies of a paused sandbox's record, named paused-0 and on. Their homes are empty.
func withPaused(t *testing.T, count int) rig {
	r, ctx := newRig(t), t.Context()
	model := must(r.start(t, api.SandboxSpec{}))(t)
	must(r.c.PauseSandbox(ctx, model))(t)
	r.Stop(t, syscall.SIGTERM)
	edit := func(change func(*store.Store)) {
		db := must(store.Open(ctx, filepath.Join(r.DataDir, "ingle.db")))(t)
		defer db.Close()
		change(db)
	}
	edit(func(db *store.Store) {
		record := must(db.Sandboxes.InAnyTeam(ctx, model))(t)
		for i := range count {
			record.Object = store.NewObject(record.TeamID, fmt.Sprint("paused-", i))
			check(t, db.InsertSandbox(ctx, record, nil, store.Claim{}))
			check(t, os.Mkdir(filepath.Join(r.DataDir, "sandboxes", record.ID), 0o700))
		}
	})
	r.Launch(t)
	r.remove(t, model)
	// The harness would delete them one by one.
	t.Cleanup(func() {
		r.Stop(t, syscall.SIGTERM)
		check(t, os.RemoveAll(r.DataDir))
		r.Launch(t)
	})
	return r
}

func TestHostScaleCreate(t *testing.T) {
	many, few := withPaused(t, 10_000), withPaused(t, 10)
	create := func(r rig) func() float64 { return func() float64 { return r.timeCreate(t, api.SandboxSpec{}) } }
	row("scale_create", "", 1.1).compare(t, create(many), create(few))

	idle := func(r rig) func() float64 {
		return func() float64 {
			before := cpuMS(t, r.PID())
			time.Sleep(time.Second)
			return cpuMS(t, r.PID()) - before
		}
	}
	row("paused_cpu", "", 0).in("ms/s").compare(t, idle(many), idle(few))
}

func TestHostScalePlan(t *testing.T) {
	const count = 1000
	r := withPaused(t, count)
	terraform := func(dir string, args ...string) {
		if out, err := r.TerraformCommand(t, dir, args...).CombinedOutput(); err != nil {
			t.Fatalf("terraform %s: %v\n%s", strings.Join(args, " "), err, out[max(0, len(out)-4000):])
		}
	}
	plan := func(config, once string) func() float64 {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(config+once), 0o600))
		terraform(dir, "apply", "-auto-approve")
		check(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(config), 0o600))
		return func() float64 { return timed(t, func() { terraform(dir, "plan", "-detailed-exitcode") }) }
	}
	ours := plan(fmt.Sprintf(`
		terraform {
		  required_providers {
		    ingle = { source = "terraform.local/ingle/ingle" }
		  }
		}
		resource "ingle_sandbox" "each" {
		  count    = %d
		  name     = "paused-${count.index}"
		  template = %q
		}`, count, r.Tiny(t)), fmt.Sprintf(`
		import {
		  for_each = range(%d)
		  to       = ingle_sandbox.each[each.value]
		  id       = "paused-${each.value}"
		}`, count))
	row("scale_plan", "", 2).compare(t, ours, plan(fmt.Sprintf(`
		resource "terraform_data" "each" {
		  count = %d
		  input = { name = "paused-${count.index}", template = %q }
		}`, count, r.Tiny(t)), ""))
	harness.Equal(t, "sandboxes that were woken", len(must(r.c.ListSandboxes(t.Context(), api.SandboxFilter{State: api.SandboxRunning}))(t)), 0)
}
