package metrics

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestEachHostOfAFleetReportsItselfAndOneTheRest(t *testing.T) {
	buckettest.Setenv()
	ctx, url := t.Context(), pgtest.URL(t)
	join := func(id string, vcpus int64) (*Metrics, *store.Store) {
		db := storetest.Join(t, url)
		member := harness.Must(fleet.Join(ctx, fleet.Config{ID: id, Name: id[len(id)-1:], Lease: 1200 * time.Millisecond, Store: db, Log: slog.Default()}))(t)
		t.Cleanup(member.Leave)
		harness.Check(t, member.ReportLoad(ctx, func() store.HostLoad { return store.HostLoad{VCPU: api.Capacity{Total: vcpus}} }))
		// No request is made to the bucket.
		parcels := harness.Must(parcel.Open(ctx, parcel.Config{
			URL: "s3://none", Endpoint: "http://127.0.0.1:0", Dir: t.TempDir(), InstallationID: id, Store: db, Keyring: keyring.New(keyring.Generate()),
		}))(t)
		t.Cleanup(parcels.Close)
		m := New("1")
		m.Watch(State{Store: db, Fleet: member, Parcels: parcels, Waiting: func() (int, int) { return 2, 3 }})
		return m, db
	}
	const first, second = "00000000-0000-4000-8000-00000000000a", "00000000-0000-4000-8000-00000000000b"
	steward, _ := join(first, 4)
	other, db := join(second, 8)
	shows := func(m *Metrics, lines ...string) (text string) {
		t.Helper()
		harness.Eventually(t, strings.Join(lines, ", "), func() bool {
			text = scrape(m)
			return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(text, line) })
		})
		return text
	}
	shows(steward, `ingle_hosts{state="ready"} 2`, "ingle_sandboxes{", `ingle_host_vcpus{kind="total"} 4`)
	text := shows(other, "ingle_host_lease_held 1", "ingle_host_warm_guests 2", "ingle_host_spares 3", `ingle_host_vcpus{kind="total"} 8`, `ingle_upload_backlog{kind="sandbox"} 0`, "ingle_bucket_failures_total 0")
	for _, name := range []string{"ingle_hosts", "ingle_sandboxes", "ingle_team_", "ingle_audit_bytes"} {
		harness.Equal(t, "a second host has "+name, strings.Contains(text, name), false)
	}
	if problems := harness.Must(testutil.GatherAndLint(steward.registry))(t); len(problems) > 0 {
		t.Errorf("promlint: %v", problems)
	}

	harness.Check(t, db.Close())
	shows(other, "ingle_host_lease_held 0", `ingle_host_vcpus{kind="total"} 8`)
	shows(steward, `ingle_hosts{state="lost"} 1`)
}
