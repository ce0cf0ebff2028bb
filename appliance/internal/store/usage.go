package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// UsageEntry is what one owner's sandboxes used in a team.
type UsageEntry struct {
	// Day is in UTC, and is empty in a sum over days.
	Day, TeamID string
	api.Ownership
	api.Consumption
}

// UsageSince returns what the sandbox has used to get from its record to total
// at a later time, shared out evenly between the days.
func (s *Sandbox) UsageSince(total api.Usage, now time.Time) (entries []UsageEntry) {
	if s.MeteredAt.IsZero() || total.RunSeconds <= s.Usage.RunSeconds {
		return nil
	}
	const day = 24 * time.Hour
	from := s.MeteredAt.UTC()
	span := max(now.Sub(from), 1)
	for left := span; left > 0; {
		part := min(left, from.Truncate(day).Add(day).Sub(from))
		share := float64(part) / float64(span)
		entries = append(entries, UsageEntry{from.Format(time.DateOnly), s.TeamID, s.Ownership(), api.Consumption{
			RunSeconds: share * (total.RunSeconds - s.Usage.RunSeconds), VCPUSeconds: share * (total.VCPUSeconds - s.Usage.VCPUSeconds),
			GiBSeconds: share * (total.GiBSeconds - s.Usage.GiBSeconds), Cost: share * (total.Cost - s.Usage.Cost),
		}})
		from, left = from.Add(part), left-part
	}
	return entries
}

func bookUsage(ctx context.Context, tx *sql.Tx, before, s *Sandbox) error {
	for _, e := range before.UsageSince(s.Usage, s.UpdatedAt) {
		_, err := tx.ExecContext(ctx, `INSERT INTO usage_days VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (day, team_id, owner_id) DO UPDATE SET
			run_seconds = usage_days.run_seconds + excluded.run_seconds, vcpu_seconds = usage_days.vcpu_seconds + excluded.vcpu_seconds,
			gib_seconds = usage_days.gib_seconds + excluded.gib_seconds, cost = usage_days.cost + excluded.cost`,
			e.Day, e.TeamID, e.OwnerID, e.OwnerName, e.RunSeconds, e.VCPUSeconds, e.GiBSeconds, e.Cost)
		if err != nil {
			return err
		}
	}
	return nil
}

// Usage returns each owner's sum from one day to another, and the sandboxes
// that have used more since their records were written. Both are of one
// instant. An empty team stands for all.
func (s *Store) Usage(ctx context.Context, team, since, until string) (sums []UsageEntry, active []*Sandbox, err error) {
	tx, err := s.reader.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = tx.Rollback() }() // it wrote nothing
	ofTeam := func() *clause { return new(clause).and("? IN ('', team_id)", team) }
	where := ofTeam().and("day BETWEEN ? AND ?", since, until)
	err = each(ctx, tx, func(rows *sql.Rows) error {
		var e UsageEntry
		err := rows.Scan(&e.TeamID, &e.OwnerID, &e.OwnerName, &e.RunSeconds, &e.VCPUSeconds, &e.GiBSeconds, &e.Cost)
		sums = append(sums, e)
		return err
	}, `SELECT team_id, owner_id, MAX(owner_name), SUM(run_seconds), SUM(vcpu_seconds), SUM(gib_seconds), SUM(cost)
		FROM usage_days`+where.String()+` GROUP BY team_id, owner_id`, where.args...)
	if err == nil {
		active, err = s.Sandboxes.query(ctx, tx, onlyActive(ofTeam()), "")
	}
	return sums, active, err
}
