package metrics

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// State is what a scrape reads afresh.
type State struct {
	Store *store.Store
	Fleet *fleet.Member
	// Parcels is nil without a bucket.
	Parcels *parcel.Service
	// Waiting counts what the host has made ahead.
	Waiting func() (warmGuests, spares int)
}

// Watch adds an appliance's state to the metrics. Call it once.
func (m *Metrics) Watch(state State) { m.registry.MustRegister(collector{state}) }

type collector struct{ State }

// Describe describes nothing, which leaves the checks to each scrape.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	err := errors.Join(c.host(ctx, out), c.uploads(ctx, out))
	// What is the whole installation's is read and shown by one host.
	if c.Fleet.IsSteward() {
		err = errors.Join(err, c.teams(ctx, out), c.audit(ctx, out), c.hosts(ctx, out))
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
}

type sink chan<- prometheus.Metric

func (s sink) gauge(name, help string, value int64, labels prometheus.Labels) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, float64(value))
}

func (s sink) counter(name, help string, value int64, labels prometheus.Labels) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.CounterValue, float64(value))
}

func (c collector) teams(ctx context.Context, out sink) error {
	census, err := c.Store.SandboxCensus(ctx)
	if err != nil {
		return err
	}
	for page := (store.Page{Limit: 1000}); ; {
		var teams []*store.Team
		if teams, page.After, err = c.Store.Teams(ctx, "", page); err != nil {
			return err
		}
		for _, team := range teams {
			for _, state := range api.SandboxStates() {
				out.gauge("ingle_sandboxes", "Sandboxes on record.", int64(census[team.ID][state]), prometheus.Labels{"team": team.Name, "state": string(state)})
			}
			used, err := c.Store.Used(ctx, team.ID)
			if err != nil {
				return err
			}
			limits := parts(team.Quota)
			for part, amount := range parts(used) {
				labels := prometheus.Labels{"team": team.Name, "quota": part}
				out.gauge("ingle_team_quota_used", "What a team has of a part of its quota.", int64(amount), labels)
				if limits[part] > 0 {
					out.gauge("ingle_team_quota_limit", "A part of a team's quota, if it is set.", int64(limits[part]), labels)
				}
			}
		}
		if page.After == "" {
			return nil
		}
	}
}

// parts names a quota's parts as the API does.
func parts(q api.Quota) map[string]int {
	return map[string]int{
		"sandboxes": q.Sandboxes, "running_sandboxes": q.RunningSandboxes, "vcpu": q.VCPU, "memory_mib": q.MemoryMiB,
		"disk_mib": q.DiskMiB, "snapshots": q.Snapshots, "templates": q.Templates,
	}
}

// host needs no database.
func (c collector) host(ctx context.Context, out sink) error {
	host, err := c.Fleet.Host(ctx, c.Fleet.ID())
	if err != nil {
		return err
	}
	if c.Fleet.Shared() {
		out.gauge("ingle_host_lease_held", "1 while the host holds its lease, and otherwise 0.", min(c.Fleet.Term(), 1), nil)
	}
	out.gauge("ingle_host_info", "Always 1, with the host's name and ID.", 1, prometheus.Labels{"name": host.Name, "id": host.ID})
	out.gauge("ingle_vmm_info", "Always 1, with the VMM in use.", 1, prometheus.Labels{"vmm": host.VMM.Name, "version": host.VMM.Version})
	warmGuests, spares := c.Waiting()
	out.gauge("ingle_host_warm_guests", "Guests that wait in the host's warm pools.", int64(warmGuests), nil)
	out.gauge("ingle_host_spares", "Namespaces, with a jail on Firecracker, that wait for a start.", int64(spares), nil)
	capacity := func(name string, c api.Capacity, unit int64) {
		const help = "What the host has (total), what is taken (used), and what admission allows (limit)."
		out.gauge(name, help, c.Total*unit, prometheus.Labels{"kind": "total"})
		out.gauge(name, help, c.Used*unit, prometheus.Labels{"kind": "used"})
		if c.Limit != nil {
			out.gauge(name, help, *c.Limit*unit, prometheus.Labels{"kind": "limit"})
		}
	}
	capacity("ingle_host_vcpus", host.VCPU, 1)
	capacity("ingle_host_memory_bytes", host.MemoryMiB, 1<<20)
	capacity("ingle_host_disk_bytes", host.DiskMiB, 1<<20)
	return nil
}

func (c collector) audit(ctx context.Context, out sink) error {
	bytes, err := c.Store.AuditBytes(ctx)
	if err == nil {
		out.gauge("ingle_audit_bytes", "What the audit trail counts against its limit.", bytes, nil)
	}
	return err
}
