package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// addHostColumn adds to a table of sandboxes their hosts, unless they share one that is not lost.
func (t table) addHostColumn(sandboxes []api.Sandbox) {
	if !slices.ContainsFunc(sandboxes, func(sb api.Sandbox) bool { return sb.HostLost || sb.HostID != sandboxes[0].HostID }) {
		return
	}
	t[0] = append(t[0], "HOST")
	for i, sb := range sandboxes {
		t[i+1] = append(t[i+1], formatHostOf(sb))
	}
}

func formatHostOf(sb api.Sandbox) string {
	if sb.HostLost {
		return sb.HostName + " (lost)"
	}
	return sb.HostName
}

// whereabouts adds where a sandbox is, and what it can go back to.
func (t *table) whereabouts(sb api.Sandbox) {
	t.field("Host", formatHostOf(sb))
	t.field("Host labels", formatPairs(sb.HostLabels)...)
	t.storage(sb.Storage)
	if sb.RecoveryPointAt != nil {
		t.field("Recovery point", fmt.Sprintf("%s (%s ago)", formatTime(*sb.RecoveryPointAt), formatAge(time.Since(*sb.RecoveryPointAt))))
	} else if sb.Failover {
		t.field("Recovery point", "none yet, so it cannot fail over")
	}
	if r := sb.LastRecovery; r != nil {
		t.field("Last recovery", formatRecovery(*r)...)
	}
}

// storage adds nothing for files that are only on a host, as all are without a bucket.
func (t *table) storage(s api.Storage) {
	if !s.Uploaded {
		return
	}
	text := formatStorage(s)
	if s.UploadedAt != nil {
		text += fmt.Sprintf("; the upload of %s sent %s", formatTime(*s.UploadedAt), formatBytes(s.UploadedBytes))
	}
	t.field("Storage", text)
}

func formatStorage(s api.Storage) string {
	switch {
	case !s.Uploaded:
		return "host"
	case s.SavedHere:
		return "host, bucket"
	}
	return "bucket"
}

func formatRecovery(r api.Recovery) []string {
	causes := map[string]string{api.RecoveryHostLost: "host " + r.FromHost + " was lost", api.RecoveryDamaged: "its newest upload was damaged"}
	lost := time.Duration(r.LostSeconds * float64(time.Second)).Round(time.Second)
	lines := []string{
		formatTime(r.At) + ": " + cmp.Or(causes[r.Cause], r.Cause),
		fmt.Sprintf("went back to %s, losing %s", formatTime(r.SavedAt), lost),
	}
	if r.KeptSnapshotID != "" {
		lines = append(lines, "the newer state is in snapshot "+r.KeptSnapshotID)
	}
	return lines
}
