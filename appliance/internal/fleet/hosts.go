package fleet

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// freshFor is how long what has been read of other hosts is used.
const freshFor = time.Second

// roster is what a Member has last read of the hosts.
type roster struct {
	reads singleflight.Group

	mu sync.Mutex
	// lists has one host by its ID, and all by the empty string.
	lists    map[string]reading
	promises []promise
}

type reading struct {
	hosts []*store.Host
	at    time.Time
}

func (r *roster) read(ctx context.Context, key string, read func(context.Context) ([]*store.Host, error)) ([]*store.Host, error) {
	r.mu.Lock()
	last := r.lists[key]
	r.mu.Unlock()
	if time.Since(last.at) < freshFor {
		return last.hosts, nil
	}
	hosts, err, _ := r.reads.Do(key, func() (any, error) {
		at := time.Now()
		hosts, err := read(context.WithoutCancel(ctx))
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.lists == nil {
			r.lists = map[string]reading{}
		}
		if err == nil {
			r.lists[key] = reading{hosts, at}
		}
		return hosts, err
	})
	return hosts.([]*store.Host), err
}

func (r *roster) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.lists)
}

// self describes this host as it is now.
func (m *Member) self() *store.Host {
	return &store.Host{ID: m.ID(), Name: m.config.Name, HostReport: m.report(), Draining: m.Draining(), Live: true, SeenAt: store.Now()}
}

// Name returns this host's name.
func (m *Member) Name() string { return m.config.Name }

// Has reports whether this host has all of some labels.
func (m *Member) Has(labels map[string]string) bool { return hasLabels(m.config.Report, labels) }

// Host returns a host, even a removed one, as it was at most a second ago. The caller must not change it.
func (m *Member) Host(ctx context.Context, id string) (*store.Host, error) {
	if id == m.ID() {
		return m.self(), nil
	}
	found, err := m.known.read(ctx, id, func(ctx context.Context) ([]*store.Host, error) {
		h, err := m.config.Store.PastOrPresentHost(ctx, id)
		return []*store.Host{h}, err
	})
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// Find returns the host that a caller names.
func (m *Member) Find(ctx context.Context, ref string) (*store.Host, error) {
	if m.Shared() {
		return m.config.Store.Host(ctx, ref)
	}
	if ref != m.config.Name && !strings.EqualFold(ref, m.ID()) {
		return nil, store.Missing("host", ref)
	}
	return m.self(), nil
}

func (m *Member) view(ctx context.Context, h *store.Host) (v api.Host, err error) {
	if h.ID == m.ID() {
		h.HostReport = m.report()
	}
	v = api.Host{
		ID: h.ID, Name: h.Name, State: api.HostReady, Labels: h.Labels, Version: h.Version, CPU: h.VMM.CPU, LastSeenAt: h.SeenAt,
		VMM:  api.VMM{Name: h.VMM.Name, Version: h.VMM.Version, Emulated: h.Emulated},
		VCPU: h.VCPU, MemoryMiB: h.MemoryMiB, DiskMiB: h.DiskMiB, RunningSandboxes: h.Running,
	}
	v.Sandboxes, err = m.config.Store.CountSandboxes(ctx, h.ID)
	switch {
	case !h.Live:
		v.State = api.HostLost
	case h.Draining && h.Drained && v.Sandboxes == 0:
		v.State = api.HostDrained
	case h.Draining:
		v.State, v.StatusMessage = api.HostDraining, h.Message
	}
	if h.Live && !h.Serves() {
		v.StatusMessage = "its appliance is stopped or starting"
	}
	return v, err
}

// Hosts returns a page of the installation's hosts, which every team shares.
func (m *Member) Hosts(ctx context.Context, _ string, page store.Page) (_ api.Page[api.Host], err error) {
	var found []*store.Host
	listed := api.Page[api.Host]{Items: []api.Host{}}
	if m.Shared() {
		found, listed.NextCursor, err = m.config.Store.Hosts(ctx, page)
	} else if m.config.Name > page.After {
		found = append(found, m.self())
	}
	for _, h := range found {
		v, err := m.view(ctx, h)
		if err != nil {
			return listed, err
		}
		listed.Items = append(listed.Items, v)
	}
	return listed, err
}

// GetHost describes a host.
func (m *Member) GetHost(ctx context.Context, _, ref string) (api.Host, error) {
	h, err := m.Find(ctx, ref)
	if err != nil {
		return api.Host{}, err
	}
	return m.view(ctx, h)
}

// Drain has a host move its sandboxes away, and take no more.
func (m *Member) Drain(ctx context.Context, _, ref string) (api.Host, error) {
	h, err := m.Find(ctx, ref)
	switch {
	case err != nil:
		return api.Host{}, err
	case !m.Shared():
		return api.Host{}, api.Errorf(api.CodeConflict, "host %s is the only one, so its sandboxes have nowhere to go; a drain takes a fleet", h.Name)
	case !h.Live:
		return api.Host{}, api.Errorf(api.CodeConflict, "host %s is lost, so it cannot move its sandboxes; bring it back, or remove it", h.Name)
	}
	return m.setDraining(ctx, h, true)
}

// Undrain has a host take sandboxes again.
func (m *Member) Undrain(ctx context.Context, _, ref string) (api.Host, error) {
	h, err := m.Find(ctx, ref)
	if err != nil {
		return api.Host{}, err
	}
	return m.setDraining(ctx, h, false)
}

func (m *Member) setDraining(ctx context.Context, h *store.Host, draining bool) (api.Host, error) {
	if err := m.config.Store.SetDraining(ctx, h.ID, draining); err != nil {
		return api.Host{}, err
	}
	if h.Draining = draining; h.ID == m.ID() {
		m.draining.Store(draining)
	}
	m.known.forget()
	return m.view(ctx, h)
}

// Remove gives up a host that is not running. The steward then gives all of its sandboxes to others.
func (m *Member) Remove(ctx context.Context, _, ref string) error {
	h, err := m.Find(ctx, ref)
	if err != nil {
		return err
	}
	if h.ID == m.ID() {
		return api.Errorf(api.CodeConflict, "host %s is running; drain it and stop its appliance first", h.Name)
	}
	defer m.known.forget()
	return m.config.Store.RemoveHost(ctx, h.ID)
}
