package sandbox

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// pollEvery is how often a wait looks at a sandbox on another host.
const pollEvery = 250 * time.Millisecond

// shownState keeps a sandbox that is changing hosts from passing for one that was paused.
func shownState(r *store.Sandbox) api.SandboxState {
	if r.Relocating {
		return api.SandboxResuming
	}
	return r.State
}

// Get returns a sandbox without waking it.
func (s *Service) Get(ctx context.Context, team, ref string) (api.Sandbox, error) {
	r, err := s.Store.Sandboxes.Get(ctx, team, ref)
	if err != nil {
		return api.Sandbox{}, err
	}
	return s.view(ctx, r)
}

// Wait returns once a sandbox is settled and not being prepared, or is gone, or ctx has ended.
func (s *Service) Wait(ctx context.Context, team, id string) {
	slot, drop := s.hold(id)
	defer drop()
	for {
		seen := s.peek(slot)
		r, err := s.Store.Sandboxes.Get(ctx, team, id)
		if err != nil || shownState(r).Settled() && !r.Preparation.Running {
			return
		}
		if r.HostID == s.HostID {
			err = s.awaitChange(ctx, seen)
		} else {
			brief, cancel := context.WithTimeout(ctx, pollEvery)
			_ = s.awaitChange(brief, seen)
			cancel()
			err = cmp.Or(ctx.Err(), s.life.Err())
		}
		if err != nil {
			return
		}
	}
}

// List returns a page of the sandboxes that match a filter.
func (s *Service) List(ctx context.Context, team string, filter api.SandboxFilter, page store.Page) (api.Page[api.Sandbox], error) {
	var none api.Page[api.Sandbox]
	if filter.State != "" && !slices.Contains(api.SandboxStates(), filter.State) {
		return none, api.Invalid("state", "%.40q is not a state; use one of %s", filter.State, api.SandboxStates())
	}
	// An ID needs no template, so that the sandboxes of a deleted one can be found.
	if api.IsID(filter.Template) {
		filter.Template = strings.ToLower(filter.Template)
	} else if filter.Template != "" {
		t, err := s.Store.Templates.Resolve(ctx, team, filter.Template, "template")
		if err != nil {
			return none, err
		}
		filter.Template = t.ID
	}
	if filter.Host != "" {
		h, err := s.Fleet.Find(ctx, filter.Host)
		if api.HasCode(err, api.CodeNotFound) {
			err = api.Invalid("host", "%v; see `ingle host list`", err)
		}
		if err != nil {
			return none, err
		}
		filter.Host = h.ID
	}
	found, next, err := s.Store.FilterSandboxes(ctx, team, filter, page)
	if err != nil {
		return none, err
	}
	view, err := s.viewer(ctx, team, found...)
	if err != nil {
		return none, err
	}
	return store.View(found, next, view), nil
}

func (s *Service) view(ctx context.Context, r *store.Sandbox) (api.Sandbox, error) {
	view, err := s.viewer(ctx, r.TeamID, r)
	if err != nil {
		return api.Sandbox{}, err
	}
	return view(r), nil
}

// viewer returns the way to describe records, having looked up which of their
// bindings still hold.
func (s *Service) viewer(ctx context.Context, team string, records ...*store.Sandbox) (func(*store.Sandbox) api.Sandbox, error) {
	holding, err := s.holdingBindings(ctx, team, records)
	if err != nil {
		return nil, err
	}
	latest, err := s.latestVersions(ctx, team, records)
	if err != nil {
		return nil, err
	}
	hosts := map[string]*store.Host{}
	for _, r := range records {
		if hosts[r.HostID], err = s.Fleet.Host(ctx, r.HostID); err != nil {
			return nil, err
		}
	}
	guestID := s.Host.Guest.ID()
	return func(r *store.Sandbox) api.Sandbox {
		v := api.Sandbox{
			ID: r.ID, State: shownState(r), StatusMessage: s.status(r), TemplateID: r.TemplateID, Ownership: r.Ownership(), ParentID: r.ParentID,
			SandboxSpec: api.SandboxSpec{
				Name: r.Name, Owner: r.Owner, Template: r.Template, TemplateVersion: r.Origin.Version, FromSnapshot: r.FromSnapshot, FromSandbox: r.FromSandbox,
				FromImage: r.FromImage, Egress: r.Egress, Metadata: r.Metadata, LogFiles: r.LogFiles, Size: r.Size, Controls: r.Controls, Workspace: r.Workspace,
				HostLabels: r.HostLabels,
			},
			LatestTemplateVersion: latest[r.TemplateID], PersistentPaths: r.Origin.PersistentPaths, AgentCmd: r.Origin.AgentCmd,
			Preparation: viewPreparation(r),
			SnapshotID:  r.SnapshotID, Usage: s.Rates.usage(r, store.Now()), CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt,
			StaleGuest: r.GuestID != "" && r.GuestID != guestID && r.State != api.SandboxStopped,
		}
		s.viewPlace(&v, r, hosts[r.HostID])
		if at := deleteAt(r); !at.IsZero() {
			v.DeleteAt = &at
		}
		if len(r.Env) > 0 {
			v.Env = r.Env
		}
		if len(r.Secrets) > 0 {
			v.Secrets, v.SecretBindings = map[string]string{}, map[string]api.Binding{}
		}
		for _, binding := range r.Policies {
			v.EgressPolicies = append(v.EgressPolicies, binding.Ref)
			v.EgressBindings = append(v.EgressBindings, api.Binding{ID: binding.ID, Revoked: !holding[bond{id: binding.ID}]})
		}
		for variable, binding := range r.Secrets {
			v.Secrets[variable] = binding.Ref
			v.SecretBindings[variable] = api.Binding{ID: binding.ID, Revoked: !holding[bond{binding.ID, binding.User}]}
		}
		return v
	}, nil
}

// viewPlace says where a sandbox and its files are.
func (s *Service) viewPlace(v *api.Sandbox, r *store.Sandbox, host *store.Host) {
	v.HostID, v.HostName, v.HostLost, v.Storage, v.LastRecovery = host.ID, host.Name, !host.Live, r.Storage(), r.LastRecovery
	if v.Usage.StoredBytes = r.StoredBytes; r.HostID == s.HostID && !r.Away {
		v.Usage.StoredBytes = s.home(r.ID).StoredBytes()
	}
	v.Storage.SavedHere = v.Storage.SavedHere && v.Usage.StoredBytes > 0
	if !r.RecoveryPointAt.IsZero() {
		v.RecoveryPointAt = &r.RecoveryPointAt
	}
}

// bond is a policy or a secret, and the sandbox user who bound it if one did.
type bond struct{ id, user string }

// holdingBindings says of each of the records' bindings whether it still holds.
func (s *Service) holdingBindings(ctx context.Context, team string, records []*store.Sandbox) (holding map[bond]bool, err error) {
	holding = map[bond]bool{}
	ask := func(reaches func(ctx context.Context, team, user, id string) (bool, error), b bond) {
		if _, asked := holding[b]; !asked && err == nil {
			holding[b], err = reaches(ctx, team, b.user, b.id)
		}
	}
	for _, r := range records {
		for _, binding := range r.Policies {
			ask(s.Store.Policies.Reaches, bond{id: binding.ID})
		}
		for _, binding := range r.Secrets {
			ask(s.Store.Secrets.Reaches, bond{binding.ID, binding.User})
		}
	}
	return holding, err
}

// latestVersions returns the newest version of each of the records' templates, by its ID.
func (s *Service) latestVersions(ctx context.Context, team string, records []*store.Sandbox) (map[string]int, error) {
	latest := map[string]int{}
	for _, r := range records {
		if _, asked := latest[r.TemplateID]; asked {
			continue
		}
		latest[r.TemplateID] = 0
		switch t, err := s.Store.Templates.Get(ctx, team, r.TemplateID); {
		case err == nil && t.Current != nil:
			latest[r.TemplateID] = t.Current.Version
		case err != nil && !api.HasCode(err, api.CodeNotFound):
			return nil, err
		}
	}
	return latest, nil
}

func (s *Service) status(r *store.Sandbox) string {
	if r.State != api.SandboxCreating {
		return r.Message
	}
	slot, drop := s.hold(r.ID)
	defer drop()
	return s.peek(slot).progress
}
