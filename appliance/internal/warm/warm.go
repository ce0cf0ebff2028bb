// Package warm keeps guests restored ahead of the sandboxes that are to have them.
//
// A warm guest is frozen, has no way out, and knows nothing of any sandbox. It
// already has the ID that its sandbox will get. Nothing records it: its home is
// that ID's Next, which a start removes along with its VM.
package warm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/template"
)

// Guest is a member of a pool.
type Guest struct {
	Place
	ID string
	template.Copy
	Machine *machine.Machine
}

// Place is what a guest takes up.
type Place struct {
	TeamID, TemplateID string
	Size               api.Size
}

// Pools has a host's pool for each template that asks for one.
type Pools struct {
	// Dir holds the sandboxes' homes.
	Dir       string
	Store     *store.Store
	Host      *machine.Host
	Templates *template.Service
	// Fits reports whether the last of some places has room beside the others and all that runs.
	Fits func(ctx context.Context, places []Place) (bool, error)
	Log  *slog.Logger

	mu     sync.Mutex
	guests []*Guest // oldest first
}

func (g *Guest) alive() bool { return g.Machine.Process().Alive() }

// Ready returns how many guests a template has.
func (p *Pools) Ready(templateID string) int {
	return len(slices.DeleteFunc(p.living(), func(g *Guest) bool { return g.TemplateID != templateID }))
}

// Size returns how many guests all pools have.
func (p *Pools) Size() int { return len(p.living()) }

func (p *Pools) living() []*Guest {
	return slices.DeleteFunc(p.all(), func(g *Guest) bool { return !g.alive() })
}

func (p *Pools) all() []*Guest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.guests)
}

// Take returns a guest of a template's version, or nil. The caller must Put or Discard it, or make a sandbox of it.
func (p *Pools) Take(at Place, version int) *Guest {
	return p.remove(func(g *Guest) bool { return g.Place == at && g.Origin.Version == version && g.alive() })
}

func (p *Pools) remove(wanted func(*Guest) bool) *Guest {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.guests, wanted)
	if i < 0 {
		return nil
	}
	g := p.guests[i]
	p.guests = slices.Delete(p.guests, i, i+1)
	return g
}

// Put adds a guest that has been given nothing of a sandbox.
func (p *Pools) Put(g *Guest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.guests = append(p.guests, g)
}

func (p *Pools) home(id string) snapshot.Home { return snapshot.Home(filepath.Join(p.Dir, id)).Next() }

// Discard ends a guest that is in no pool.
func (p *Pools) Discard(g *Guest) error { return errors.Join(g.Machine.Stop(), p.home(g.ID).Remove()) }

// Empty ends every guest.
func (p *Pools) Empty() error { return p.keepOnly(nil) }

func (p *Pools) keepOnly(kept []*Guest) (err error) {
	for {
		g := p.remove(func(g *Guest) bool { return !slices.Contains(kept, g) })
		if g == nil {
			return err
		}
		err = errors.Join(err, p.Discard(g))
	}
}

// Tend brings the pools in line with the templates, one guest at a time, while wanted holds.
func (p *Pools) Tend(ctx context.Context, wanted func() bool) error {
	return p.tend(ctx, wanted, p.add)
}

func (p *Pools) tend(ctx context.Context, wanted func() bool, add func(context.Context, *store.Template) error) (failures error) {
	failed, added := map[string]bool{}, ""
	for wanted() {
		templates, err := p.Store.WarmTemplates(ctx)
		if err != nil {
			return errors.Join(failures, err)
		}
		templates = slices.DeleteFunc(templates, func(t *store.Template) bool { return t.Current == nil })
		held := p.Ready(added)
		places, err := p.trim(ctx, templates)
		if err != nil {
			return errors.Join(failures, err)
		}
		// A guest's own files can take the room that it was made for.
		failed[added] = failed[added] || p.Ready(added) < max(held, 1)
		t, err := p.neediest(ctx, slices.DeleteFunc(templates, func(t *store.Template) bool { return failed[t.ID] }), places)
		if t == nil {
			return errors.Join(failures, err)
		}
		added = t.ID
		if err := add(ctx, t); err != nil {
			failed[t.ID], failures = true, errors.Join(failures, fmt.Errorf("template %s: %w", t.Name, err))
		}
	}
	return p.Empty()
}

func placeOf(t *store.Template) Place { return Place{t.TeamID, t.ID, t.Current.Size} }

// trim ends the guests that are dead, outdated or too many, and returns the places of the rest.
func (p *Pools) trim(ctx context.Context, templates []*store.Template) (places []Place, _ error) {
	var kept []*Guest
	counts := map[string]int{}
	for _, g := range p.living() {
		wanted := slices.ContainsFunc(templates, func(t *store.Template) bool {
			return t.Current.ID == g.Origin.BuildID && counts[t.ID] < t.WarmPool
		})
		if !wanted {
			continue
		}
		if fits, err := p.Fits(ctx, append(places, g.Place)); err != nil {
			return nil, err
		} else if fits {
			kept, places = append(kept, g), append(places, g.Place)
			counts[g.TemplateID]++
		}
	}
	return places, p.keepOnly(kept)
}

// neediest returns the template with the fewest guests among those that lack one and have room for it, if any.
func (p *Pools) neediest(ctx context.Context, templates []*store.Template, places []Place) (*store.Template, error) {
	counts := map[string]int{}
	for _, place := range places {
		counts[place.TemplateID]++
	}
	slices.SortStableFunc(templates, func(a, b *store.Template) int { return counts[a.ID] - counts[b.ID] })
	for _, t := range templates {
		if counts[t.ID] >= t.WarmPool {
			continue
		}
		if fits, err := p.Fits(ctx, append(places, placeOf(t))); err != nil {
			return nil, err
		} else if fits {
			return t, nil
		}
	}
	return nil, nil
}

func (p *Pools) add(ctx context.Context, t *store.Template) (err error) {
	g := &Guest{ID: uuid.NewString(), Place: placeOf(t)}
	home := p.home(g.ID)
	g.Copy, err = p.Templates.Provision(ctx, template.Order{TeamID: t.TeamID, TemplateID: t.ID, Version: t.Current.Version, Size: g.Size, Progress: func(string) {}}, home)
	if err == nil {
		g.Machine, err = p.Host.Restore(ctx, machine.Spec{ID: g.ID, Home: home, Size: g.Size, RootSHA256: g.Origin.RootSHA256})
	}
	if err != nil {
		return errors.Join(err, home.Remove())
	}
	if err := errors.Join(template.Rehearse(ctx, g.Machine, g.Origin.Defaults), g.Machine.Freeze(ctx), home.Sync()); err != nil {
		return errors.Join(err, p.Discard(g))
	}
	p.Put(g)
	p.Log.DebugContext(ctx, "a warm guest is ready", "template", t.Name, "id", g.ID)
	return nil
}
