package sandbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func checkDays(since, until string) error {
	for _, day := range []struct{ field, value string }{{"since", since}, {"until", until}} {
		if _, err := time.Parse(time.DateOnly, day.value); err != nil {
			return api.Invalid(day.field, "%.40q is not a day; write it as 2030-01-31", day.value)
		}
	}
	if since > until {
		return api.Invalid("since", "%s is after the last day, %s; give an earlier one, or a later until", since, until)
	}
	return nil
}

// Usage reports what a team's sandboxes have used, up to now. Of all teams it
// lists those that used anything.
func (s *Service) Usage(ctx context.Context, team string, filter api.UsageFilter) (api.UsageReport, error) {
	now := store.Now()
	report := api.UsageReport{Until: cmp.Or(filter.Until, now.Format(time.DateOnly)), Teams: []api.TeamUsage{}}
	report.Since = cmp.Or(filter.Since, now.Format("2006-01")+"-01")
	if err := checkDays(report.Since, report.Until); err != nil {
		return report, err
	}
	byTeam := map[string][]store.UsageEntry{team: nil}
	if filter.AllTeams {
		delete(byTeam, team)
		team = ""
	}
	entries, active, err := s.Store.Usage(ctx, team, report.Since, report.Until)
	if err != nil {
		return report, err
	}
	for _, r := range active {
		pending := r.UsageSince(s.Rates.usage(r, now), now)
		entries = append(entries, slices.DeleteFunc(pending, func(e store.UsageEntry) bool { return e.Day < report.Since || e.Day > report.Until })...)
	}
	for _, e := range entries {
		byTeam[e.TeamID] = append(byTeam[e.TeamID], e)
	}
	for id, entries := range byTeam {
		t, err := s.Store.PastOrPresentTeam(ctx, id)
		if err != nil {
			return report, err
		}
		report.Teams = append(report.Teams, sumUp(t, entries))
	}
	slices.SortFunc(report.Teams, func(a, b api.TeamUsage) int {
		return cmp.Or(cmp.Compare(a.TeamName, b.TeamName), cmp.Compare(a.TeamID, b.TeamID))
	})
	return report, nil
}

func sumUp(t *store.Team, entries []store.UsageEntry) api.TeamUsage {
	sum := api.TeamUsage{TeamID: t.ID, TeamName: cmp.Or(t.FormerName, t.Name), Deleted: t.Deleted(), Owners: []api.OwnerUsage{}}
	slices.SortFunc(entries, func(a, b store.UsageEntry) int {
		return cmp.Or(cmp.Compare(a.OwnerName, b.OwnerName), cmp.Compare(a.OwnerID, b.OwnerID))
	})
	for i, e := range entries {
		if i == 0 || e.OwnerID != entries[i-1].OwnerID {
			sum.Owners = append(sum.Owners, api.OwnerUsage{Ownership: e.Ownership})
		}
		for _, total := range []*api.Consumption{&sum.Consumption, &sum.Owners[len(sum.Owners)-1].Consumption} {
			total.RunSeconds += e.RunSeconds
			total.VCPUSeconds += e.VCPUSeconds
			total.GiBSeconds += e.GiBSeconds
			total.Cost += e.Cost
		}
	}
	return sum
}
