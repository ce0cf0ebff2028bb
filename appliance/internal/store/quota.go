package store

import (
	"context"
	"database/sql"

	"github.com/ingle-sh/ingle/appliance/api"
)

// What a team stores is held to its quota here, in the transaction that adds
// to it. What runs is held to it by the host's admission.

const (
	runs      = "state NOT IN ('paused', 'stopped', 'failed', 'deleting')"
	usedQuery = `SELECT COUNT(*), COALESCE(SUM(disk_mib), 0), COUNT(*) FILTER (WHERE ` + runs + `),
		COALESCE(SUM(vcpu) FILTER (WHERE ` + runs + `), 0), COALESCE(SUM(memory_mib) FILTER (WHERE ` + runs + `), 0),
		(SELECT COUNT(*) FROM snapshots WHERE team_id = $1), (SELECT COUNT(*) FROM templates WHERE team_id = $1)
		FROM sandboxes WHERE team_id = $1`
)

func used(ctx context.Context, q querier, team string) (u api.Quota, err error) {
	err = each(ctx, q, func(rows *sql.Rows) error {
		return rows.Scan(&u.Sandboxes, &u.DiskMiB, &u.RunningSandboxes, &u.VCPU, &u.MemoryMiB, &u.Snapshots, &u.Templates)
	}, usedQuery, team)
	return u, err
}

// Used returns how much of each part of its quota a team has.
func (s *Store) Used(ctx context.Context, team string) (api.Quota, error) {
	return used(ctx, s.reader, team)
}

// CheckQuota refuses more than a team has room to store, ahead of work that a write would refuse.
func (s *Store) CheckQuota(ctx context.Context, team string, more api.Quota) error {
	return checkQuota(ctx, s.reader, team, more)
}

// checkQuota also refuses a team that has been deleted.
func checkQuota(ctx context.Context, q querier, team string, more api.Quota) error {
	if team == BuiltinTeam {
		return nil
	}
	t, err := liveTeam(ctx, q, team)
	if err != nil || t.Quota == (api.Quota{}) || more == (api.Quota{}) {
		return err
	}
	has, err := used(ctx, q, team)
	if err != nil {
		return err
	}
	for _, part := range []struct {
		name, fix        string
		has, more, limit int
	}{
		{"sandboxes", "delete some", has.Sandboxes, more.Sandboxes, t.Quota.Sandboxes},
		{"disk_mib", "use less disk, delete sandboxes", has.DiskMiB, more.DiskMiB, t.Quota.DiskMiB},
		{"snapshots", "delete some", has.Snapshots, more.Snapshots, t.Quota.Snapshots},
		{"templates", "delete some", has.Templates, more.Templates, t.Quota.Templates},
	} {
		if part.more > 0 && part.limit > 0 && part.has+part.more > part.limit {
			return t.OverQuota(part.name, part.has+part.more, part.limit, part.fix)
		}
	}
	return nil
}

// OverQuota refuses what would take a part of the team's quota to total.
func (t *Team) OverQuota(part string, total, limit int, fix string) error {
	return api.Errorf(api.CodeQuotaExceeded, "team %s would have %d of its quota %s, which is %d; %s, or ask an operator to raise it", t.Name, total, part, limit, fix)
}

// Growth returns what a write of a sandbox adds to its team's use. before is nil for a new one.
func (s *Sandbox) Growth(before *Sandbox) api.Quota {
	if before == nil {
		return api.Quota{Sandboxes: 1, DiskMiB: s.Size.DiskMiB}
	}
	return api.Quota{DiskMiB: max(0, s.Size.DiskMiB-before.Size.DiskMiB)}
}

// Growth is as for a sandbox.
func (s *Snapshot) Growth(before *Snapshot) api.Quota {
	if before != nil || s.Replacing {
		return api.Quota{}
	}
	return api.Quota{Snapshots: 1}
}

// Growth is as for a sandbox.
func (t *Template) Growth(before *Template) api.Quota {
	if before != nil {
		return api.Quota{}
	}
	return api.Quota{Templates: 1}
}
