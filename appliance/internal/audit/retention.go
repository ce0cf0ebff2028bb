package audit

import (
	"fmt"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Limits are the operator's bounds on the trail.
type Limits struct {
	KeepDays int
	MaxMiB   int
	// OutputKiB is how much of each command's output is recorded.
	OutputKiB int
}

// DefaultLimits are those of an appliance whose operator has set none.
var DefaultLimits = Limits{KeepDays: 90, MaxMiB: 2048, OutputKiB: 256}

// Check names the flag of a limit that is out of range.
func (l Limits) Check() error {
	for _, limit := range []struct {
		flag          string
		value, lo, hi int
	}{{"--audit-keep-days", l.KeepDays, 1, 36500}, {"--audit-max-mib", l.MaxMiB, 1, 1 << 24}, {"--audit-output-kib", l.OutputKiB, 0, 1 << 20}} {
		if limit.value < limit.lo || limit.value > limit.hi {
			return fmt.Errorf("%s %d is out of range; use %d to %d", limit.flag, limit.value, limit.lo, limit.hi)
		}
	}
	return nil
}

// OutputBytes is OutputKiB in bytes.
func (l Limits) OutputBytes() int { return l.OutputKiB << 10 }

// Entries are kept in pools by who can cause them, and take no room from another pool.
const (
	poolHost      = "host"
	poolNetwork   = "network"
	poolGuest     = "guest"
	poolStrangers = "strangers"
)

var poolPercent = map[string]int64{poolHost: 40, poolNetwork: 18, poolGuest: 40, poolStrangers: 2}

// fairShares is how many shares of the size that is safe from larger ones fit in a pool.
const fairShares = 256

// place returns an entry's pool, and which of its sandbox's shares there it is in.
func place(e api.AuditEvent) (pool, share string) {
	switch {
	case e.Source == api.SourceGuest:
		return poolGuest, e.Kind
	case e.Network != nil:
		// A flood of refusals must not cost the record of what got out.
		return poolNetwork, e.Network.Verdict
	case e.Kind == api.AuditCall && e.Actor == "":
		return poolStrangers, e.Kind
	}
	return poolHost, e.Kind
}

// pruneSteps bounds the transactions of one prune in one pool. They remove more
// than one write of the queue adds.
const pruneSteps = 16

// keepPruning is for a fleet.
func (t *Trail) keepPruning() {
	for alive := true; alive; alive = sleep(t.life, stewardEvery) {
		for more := true; more; {
			more = t.IsSteward() && t.prune(store.Now())
		}
	}
}

// prune brings each pool nearer to its limits, and reports whether more is left to do.
func (t *Trail) prune(now time.Time) (unfinished bool) {
	t.pruning.Lock()
	defer t.pruning.Unlock()
	// A removal needs room in the database's journal too.
	if t.checkRoom() != nil {
		return false
	}
	for pool, percent := range poolPercent {
		bytes := int64(t.MaxMiB) << 20 * percent / 100
		limits := store.AuditLimits{Pool: pool, Since: now.AddDate(0, 0, -t.KeepDays), Bytes: bytes, FairBytes: bytes / fairShares}
		more := true
		for step := 0; more && step < pruneSteps; step++ {
			var err error
			if more, err = t.Store.PruneAudit(t.life, limits); err != nil {
				if t.life.Err() == nil && !store.IsUnavailable(err) {
					t.Log.Error("remove old entries of the audit trail", "error", err)
				}
				return false
			}
		}
		unfinished = unfinished || more
	}
	return unfinished
}
