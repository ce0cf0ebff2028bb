package ssh

import (
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestASandboxsConnectionsShareAQuota(t *testing.T) {
	var q quotas
	var leaves []func()
	slots := map[chan struct{}]bool{}
	for range maxConnections {
		channels, leave, err := q.admit("busy")
		check(t, err)
		slots[channels], leaves = true, append(leaves, leave)
	}
	if _, _, err := q.admit("busy"); !api.HasCode(err, api.CodeNoCapacity) || len(slots) != 1 {
		t.Errorf("one too many gave %v, and there are %d sets of slots", err, len(slots))
	}
	_, leave, err := q.admit("other")
	check(t, err)
	for _, leave := range append(leaves, leave) {
		leave()
	}
	if len(q.bySandbox) > 0 {
		t.Errorf("left behind: %v", q.bySandbox)
	}
}
