package sandbox

import (
	"cmp"
	"context"
	"errors"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/template"
)

// Place returns the hosts to try a create on, best first. It leaves a spec's other faults for Create to report.
func (s *Service) Place(ctx context.Context, team string, spec api.SandboxSpec) ([]*store.Host, error) {
	if err := api.CheckHostLabels("host_labels", spec.HostLabels); err != nil {
		return nil, err
	}
	need, err := s.needOf(ctx, team, spec)
	if api.HasCode(err, api.CodeInvalid) {
		self, err := s.Fleet.Host(ctx, s.HostID)
		return []*store.Host{self}, err
	}
	if err != nil {
		return nil, err
	}
	hosts, err := s.Fleet.Place(ctx, need)
	if err != nil && need.Memory != (store.VMM{}) {
		// As on one host, a fork whose memory cannot be restored boots from its disk, and says so.
		need.Memory = store.VMM{}
		hosts, err = s.Fleet.Place(ctx, need)
	}
	// A source that holds a fork to one host is about to be uploaded, or to move.
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == api.CodeNoCapacity && need.Only != "" {
		holder, _ := s.Fleet.Host(ctx, need.Only) // without it the refusal stands
		refusal.Temporary = holder != nil && holder.Live && (spec.FromSnapshot != "" || holder.Draining || !holder.Serves())
	}
	return hosts, err
}

func (s *Service) needOf(ctx context.Context, team string, spec api.SandboxSpec) (fleet.Need, error) {
	need := fleet.Need{Labels: spec.HostLabels, Size: spec.Or(template.DefaultSize())}
	switch {
	case spec.FromSandbox != "":
		from, err := s.Store.Sandboxes.Resolve(ctx, team, spec.FromSandbox, "from_sandbox")
		if err != nil {
			return need, err
		}
		need.Size, need.Only = from.Size, from.HostID
	case spec.FromSnapshot != "":
		from, err := s.Store.Snapshots.Resolve(ctx, team, spec.FromSnapshot, "from_snapshot")
		if err != nil {
			return need, err
		}
		need.Size, need.Root = from.Size, from.Origin.RootSHA256
		if !from.Away {
			need.Holder = from.HostID
		}
		if s.fetchable(ctx, from) {
			need.Memory = from.Upload.VMM
		} else {
			need.Only = from.HostID
		}
	case spec.FromImage == "":
		t, err := s.Store.Templates.Resolve(ctx, team, cmp.Or(spec.Template, defaultTemplate), "template")
		if err != nil {
			return need, err
		}
		if t.Current != nil {
			need.Size, need.Root = spec.Or(t.Current.Size), t.Current.RootSHA256
		}
	}
	return need, nil
}

// checkPlace refuses a new sandbox that does not belong on this host.
func (s *Service) checkPlace(ctx context.Context, r *store.Sandbox) error {
	if err := s.Fleet.CheckLabels(ctx, r.HostLabels); err != nil {
		return err
	}
	if s.Fleet.Draining() || !s.Fleet.Has(r.HostLabels) {
		return api.Errorf(api.CodeUnavailable, "host %s is draining, or its labels have changed; try again", s.Fleet.Name())
	}
	return nil
}

func (s *Service) checkFailover(c api.Controls) error {
	if c.Failover && !s.Fleet.Shared() {
		return api.Invalid("failover", "takes a fleet, and this appliance is a single host; leave it out, or see docs/fleet.md")
	}
	return nil
}
