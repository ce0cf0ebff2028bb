package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
)

// What a team stores is held to its quota here, in the transaction that adds
// to it. What runs is held to it by the host's admission and, in a shared
// database, here as well.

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
	t, err := boundTeam(ctx, s.reader, team, more)
	if t == nil {
		return err
	}
	has, err := used(ctx, s.reader, team)
	if err != nil {
		return err
	}
	return t.checkQuota(has, more)
}

// boundTeam returns a team if its quota limits a part of more. It refuses one that has been deleted.
func boundTeam(ctx context.Context, q querier, team string, more api.Quota) (*Team, error) {
	if team == BuiltinTeam {
		return nil, nil
	}
	t, err := liveTeam(ctx, q, team)
	if err != nil || !slices.ContainsFunc(t.parts(api.Quota{}, more), quotaPart.bound) {
		return nil, err
	}
	return t, nil
}

// holdQuota refuses a write of o that adds more than its team has room for, and otherwise keeps the room until the commit.
func (s *Store) holdQuota(ctx context.Context, tx *sql.Tx, o *Object, more api.Quota) error {
	t, err := boundTeam(ctx, tx, o.TeamID, more)
	if t == nil {
		return err
	}
	if err := s.take(ctx, tx, exclusively("quota/"+t.ID)); err != nil {
		return err
	}
	has, err := used(ctx, tx, t.ID)
	if err != nil {
		return err
	}
	refusal := t.checkQuota(has, more)
	if refusal == nil || more.RunningSandboxes+more.VCPU+more.MemoryMiB == 0 {
		return refusal
	}
	others, err := s.Sandboxes.query(ctx, tx, new(clause).and("team_id = ? AND id <> ? AND "+runs, t.ID, o.ID), "")
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.State == api.SandboxPausing || other.PausesItself() || !other.needsToRun() {
			has.RunningSandboxes, has.VCPU, has.MemoryMiB = has.RunningSandboxes-1, has.VCPU-other.Size.VCPU, has.MemoryMiB-other.Size.MemoryMiB
		}
	}
	if lasting := t.checkQuota(has, more); lasting != nil {
		return lasting
	}
	if e, ok := errors.AsType[*api.Error](refusal); ok {
		e.Temporary = true
	}
	return refusal
}

type quotaPart struct {
	name, fix        string
	has, more, limit int
}

func (p quotaPart) bound() bool { return p.more > 0 && p.limit > 0 }

func (t *Team) parts(has, more api.Quota) []quotaPart {
	return []quotaPart{
		{"sandboxes", "delete some", has.Sandboxes, more.Sandboxes, t.Quota.Sandboxes},
		{"disk_mib", "use less disk, delete sandboxes", has.DiskMiB, more.DiskMiB, t.Quota.DiskMiB},
		{"snapshots", "delete some", has.Snapshots, more.Snapshots, t.Quota.Snapshots},
		{"templates", "delete some", has.Templates, more.Templates, t.Quota.Templates},
		{"running_sandboxes", "pause some", has.RunningSandboxes, more.RunningSandboxes, t.Quota.RunningSandboxes},
		{"vcpu", "pause some, use fewer vCPUs", has.VCPU, more.VCPU, t.Quota.VCPU},
		{"memory_mib", "pause some, use less memory", has.MemoryMiB, more.MemoryMiB, t.Quota.MemoryMiB},
	}
}

func (t *Team) checkQuota(has, more api.Quota) error {
	for _, part := range t.parts(has, more) {
		if part.bound() && part.has+part.more > part.limit {
			return t.OverQuota(part.name, part.has+part.more, part.limit, part.fix)
		}
	}
	return nil
}

// runs is the SQL of that name.
func (s *Sandbox) runs() bool {
	return !slices.Contains([]api.SandboxState{api.SandboxPaused, api.SandboxStopped, api.SandboxFailed, api.SandboxDeleting}, s.State)
}

// needsToRun leaves out a rollback that is to end with the sandbox down.
func (s *Sandbox) needsToRun() bool {
	return s.runs() && (s.State != api.SandboxRollingBack || !s.WakeAt.IsZero())
}

// PausesItself reports whether a sandbox's preparation is going to end in a pause.
func (s *Sandbox) PausesItself() bool {
	p, desired := s.Preparation, s.Workspace.DesiredState
	return p.Running && p.Asked && !p.InUse && (desired == api.SandboxPaused || desired == "" && p.Woke)
}

// sandboxGrowth is Sandbox.Growth with, in a shared database, what it adds to all that runs.
func (s *Store) sandboxGrowth(r, before *Sandbox) api.Quota {
	more := r.Growth(before)
	switch {
	case !s.shared || !r.needsToRun():
	case before == nil || !before.runs():
		more.RunningSandboxes, more.VCPU, more.MemoryMiB = 1, r.Size.VCPU, r.Size.MemoryMiB
	default:
		more.VCPU, more.MemoryMiB = max(0, r.Size.VCPU-before.Size.VCPU), max(0, r.Size.MemoryMiB-before.Size.MemoryMiB)
	}
	return more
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
