package sandbox

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func TestCopiesUnderWayClaimTheirRoomUnlessTheyShareBlocks(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=10m"); err != nil {
		t.Fatalf("this test needs root: %v", err)
	}
	defer func() { _ = unix.Unmount(dir, unix.MNT_DETACH) }()
	home := snapshot.Home(dir)
	if err := os.WriteFile(home.Disk(), make([]byte, 4<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	c := &capacity{Admission: Admission{PauseReserve: 1}, dir: dir}
	done, err := c.admitCopy(home)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.admitCopy(home); !api.HasCode(err, api.CodeNoCapacity) {
		t.Errorf("a second copy gave %v", err)
	}
	c.reflinks = true
	if _, err := c.admitCopy(home); err != nil {
		t.Errorf("a copy by reflink gave %v", err)
	}
	if done(); c.copying != 0 {
		t.Errorf("%d bytes are still claimed", c.copying)
	}
}

var unlimited = &store.Team{}

func TestMemoryIsAdmittedUpToTheOvercommit(t *testing.T) {
	var host unix.Sysinfo_t
	if err := unix.Sysinfo(&host); err != nil {
		t.Fatal(err)
	}
	all := claim{Size: api.Size{MemoryMiB: int(host.Totalram * uint64(host.Unit) >> 20)}}
	c := &capacity{Admission: Admission{MemoryOvercommit: 2}, claims: map[string]claim{}}
	for _, id := range []string{"a", "b", "b"} {
		if err := c.admit(id, all, unlimited); err != nil {
			t.Fatal(err)
		}
	}
	if err := c.admit("c", claim{Size: api.Size{MemoryMiB: 1}}, unlimited); !api.HasCode(err, api.CodeNoCapacity) || temporary(err) {
		t.Errorf("one more MiB gave %#v", err)
	}
	c.follow(&store.Sandbox{Object: store.Object{ID: "a"}, State: api.SandboxPausing, Size: all.Size})
	if err := c.admit("c", all, unlimited); !temporary(err) {
		t.Errorf("what fits after a pause gave %#v", err)
	}
	if err := c.admit("c", claim{Size: api.Size{MemoryMiB: all.MemoryMiB + 1}}, unlimited); err == nil || temporary(err) {
		t.Errorf("what will not fit even then gave %#v", err)
	}
	c.release("a")
	if err := c.admit("c", all, unlimited); err != nil {
		t.Errorf("after a release: %v", err)
	}
}

func TestATeamsQuotaCountsOnlyItsOwnSandboxes(t *testing.T) {
	team, size := &store.Team{Quota: api.Quota{RunningSandboxes: 1, VCPU: 2}}, api.Size{VCPU: 1}
	c := &capacity{claims: map[string]claim{"theirs": {Size: api.Size{VCPU: 8}, team: "other"}}}
	if err := c.admit("a", claim{Size: size, team: "ours", passing: true}, team); err != nil {
		t.Fatal(err)
	}
	if err := c.admit("b", claim{Size: size, team: "ours"}, team); !api.HasCode(err, api.CodeQuotaExceeded) || !temporary(err) {
		t.Errorf("what fits once another has paused itself gave %#v", err)
	}
	if err := c.admit("b", claim{Size: api.Size{VCPU: 3}, team: "ours"}, team); !api.HasCode(err, api.CodeQuotaExceeded) || temporary(err) {
		t.Errorf("what will never fit gave %#v", err)
	}
}
