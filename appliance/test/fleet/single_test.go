package fleet

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestOneHostEvictsAndThenBecomesAFleet(t *testing.T) {
	f, ctx := open(t), t.Context()
	bucket := f.BucketFlags("single")
	a := harness.Start(t, append(bucket, "--evict-after", "1s", "--bucket-cache-mib", "16")...)
	sb := a.Sandbox(t, api.SandboxSpec{})
	remember(t, a, sb.ID, "kept")

	park(t, a.Client, sb.ID)
	await(t, a.Client, sb.ID, "it leaves the disk", func(sb *api.Sandbox) bool { return !sb.Storage.SavedHere })
	eventually(t, "its disk and memory are gone", func() bool {
		_, diskErr := os.Stat(filepath.Join(a.DataDir, "sandboxes", sb.ID, "disk.img"))
		memory, _ := fs.Glob(os.DirFS(a.DataDir), "sandboxes/"+sb.ID+"/*/memory") // the pattern is good
		return diskErr != nil && len(memory) == 0
	})
	start := time.Now()
	must(a.Client.ResumeSandbox(ctx, sb.ID))(t)
	t.Logf("an evicted sandbox resumed in %.1f s", time.Since(start).Seconds())
	recall(t, a, sb.ID, "kept")

	ingle := func(args ...string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		out, err := exec.CommandContext(ctx, harness.Bin("ingle"), append(args, "--config", "")...).CombinedOutput()
		return string(out), err
	}
	database, vmm := []string{"--database-url", must(f.Database.NewDatabase())(t)}, harness.VMMProcesses(t, sb.ID)[0]
	entries := len(trail(t, a.Client, sb.ID, api.AuditLifecycle))
	a.Stop(t, syscall.SIGTERM)
	if out, err := ingle(append([]string{"fleet", "init", "--data-dir", a.DataDir}, database...)...); err != nil {
		t.Errorf("ingle fleet init: %v\n%s", err, out)
	}
	a.Launch(t, database...)
	recall(t, a, sb.ID, "kept")
	equal(t, "its VMM after the move", harness.VMMProcesses(t, sb.ID)[0], vmm)
	equal(t, "its trail is kept", entries > 0 && len(trail(t, a.Client, sb.ID, api.AuditLifecycle)) >= entries, true)
	var rows int
	db := connect(t, database[1])
	check(t, db.QueryRow(ctx, "SELECT count(*) FROM sandboxes WHERE id = $1", sb.ID).Scan(&rows))
	equal(t, "its rows in PostgreSQL", rows, 1)

	must(db.Exec(ctx, "INSERT INTO migrations (version, applied_at) SELECT max(version) + 1, 0 FROM migrations"))(t)
	out, err := ingle(slices.Concat([]string{
		"serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--fleet-listen", "0.0.0.0:7072", "--host-name", "older",
		"--vmm", harness.VMM(), "--master-key-file", filepath.Join(a.DataDir, "master.key"),
	}, bucket, database)...)
	if err == nil || !strings.Contains(out, "run a newer release") || strings.Contains(out, "msg=serving") {
		t.Errorf("a host that is older than its database ended with %v:\n%s", err, out)
	}
}
