package sandbox

import (
	"runtime"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/warm"
)

func TestWarmGuestsFitOnlyBesideWhatRunsAndKeepNothingOut(t *testing.T) {
	team, size := &store.Team{Quota: api.Quota{RunningSandboxes: 2}}, api.Size{VCPU: runtime.NumCPU(), MemoryMiB: 1}
	team.ID = "ours"
	c := &capacity{Admission: Admission{CPUOvercommit: 3}, claims: map[string]claim{}}
	ours, theirs := warm.Place{TeamID: "ours", Size: size}, warm.Place{TeamID: "theirs", Size: size}
	expect := func(what string, want bool, places ...warm.Place) {
		t.Helper()
		if got, err := c.hasSpareRoom(team, places); got != want || err != nil {
			t.Errorf("%s: got %v, %v", what, got, err)
		}
	}
	expect("up to the quota", true, theirs, ours, ours)
	expect("over the quota", false, ours, ours, ours)
	expect("over the host", false, theirs, theirs, theirs, ours)
	if err := c.admit("running", claim{Size: size, team: "ours"}, team); err != nil {
		t.Fatal(err)
	}
	expect("over the quota with what runs", false, ours, ours)
	expect("over the host with what runs", false, theirs, theirs, ours)
}
