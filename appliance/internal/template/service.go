// Package template builds root images, and the booted guests that sandboxes
// are restored from.
package template

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bell"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/grant"
	"github.com/ingle-sh/ingle/appliance/internal/image"
	"github.com/ingle-sh/ingle/appliance/internal/keylock"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/netlog"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/templates"
)

// Config is what a Service needs.
type Config struct {
	// Dir is on the file system of the sandboxes' homes.
	Dir      string
	Store    *store.Store
	Host     *machine.Host
	Gate     *grant.Gate
	Policies *egress.Service
	Secrets  *secret.Service
	Keyring  *keyring.Keyring
	NetLog   *netlog.Log
	Builtins image.Builtins
	Log      *slog.Logger
	// Parcels is nil without a bucket.
	Parcels *parcel.Service
	// Fleet and Peers are nil outside a fleet.
	Fleet *fleet.Member
	Peers *peer.Network
	// Finished, if set, is told of each build that ends by itself.
	Finished func(state api.BuildState, took time.Duration)
	// Pools may be set until Recover.
	Pools Pools
}

// Pools keeps the templates' warm pools.
type Pools interface {
	WarmReady(templateID string) int
	// TemplatesChanged must not wait.
	TemplatesChanged()
}

func (s *Service) tellPools() {
	if s.Pools != nil {
		s.Pools.TemplatesChanged()
	}
}

// Service keeps the teams' templates and runs their builds.
type Service struct {
	Config
	dirs   layout
	slots  chan struct{} // one for each build that may work at a time
	shapes keylock.Set
	roots  rootSet
	// hostID is known from Recover on, if there is a bucket.
	hostID  string
	fetches keylock.Set
	// construct is the part of a build that needs machines.
	construct func(context.Context, *builder) error
	// These wake keepUploading and tendBuilds.
	uploadDue, buildsDue bell.Bell

	life   context.Context
	stop   context.CancelFunc
	builds sync.WaitGroup

	// mu is held across each change to a template's record, so that the record,
	// running and pins agree.
	mu      sync.Mutex
	running map[string]*run // by template ID
	pins    map[string]int  // by build ID: who is using its files
	kept    map[string]bool // the builds that the last sweep found on record
	// recovered says that Recover has dealt with the builds from before this start.
	recovered bool
}

// New returns a Service. Call Recover before anything else.
func New(config Config) *Service {
	s := &Service{Config: config, dirs: layout(config.Dir), slots: make(chan struct{}, 2), running: map[string]*run{}, pins: map[string]int{}}
	s.construct, s.uploadDue, s.buildsDue = func(ctx context.Context, b *builder) error { return b.make(ctx) }, bell.New(), bell.New()
	s.life, s.stop = context.WithCancel(context.Background())
	if s.Fleet != nil {
		s.hostID = s.Fleet.ID()
	}
	if s.inFleet() {
		s.handlePeers()
	}
	return s
}

// Close interrupts the builds and waits for them.
func (s *Service) Close() {
	s.stop()
	s.mu.Lock() // whoever holds it may be starting a build
	s.recovered = false
	s.mu.Unlock()
	s.builds.Wait()
}

// described is the build whose spec the template shows.
func described(t *store.Template) *store.Build {
	switch {
	case t.Current != nil:
		return t.Current
	case t.Latest != nil:
		return t.Latest
	}
	return pendingBuild(t.Name)
}

func (s *Service) view(t *store.Template, storage api.Storage) api.Template {
	v := api.Template{
		ID: t.ID, TemplateSpec: described(t).Spec, Builtin: t.TeamID == store.BuiltinTeam, Automatic: t.Automatic,
		State: described(t).State, CreatedAt: t.CreatedAt, UpdatedAt: t.UpdatedAt, Storage: storage,
	}
	v.Name, v.Description, v.Defaults, v.RegistryAuthRevision = t.Name, description(t), defaultsOf(described(t)), t.LoginRevision
	if v.WarmPool = t.WarmPool; s.Pools != nil {
		v.WarmReady = s.Pools.WarmReady(t.ID)
	}
	if t.Current != nil {
		v.Version, v.Versions = t.Current.Version, numbers(t)
	}
	if b := t.Latest; b != nil {
		v.LatestBuild = &api.Build{Version: b.Version, State: b.State, StatusMessage: b.Message, CachedSteps: b.CachedSteps, StartedAt: b.StartedAt, FinishedAt: b.FinishedAt}
		if r := s.runOf(t.ID); r != nil && isRunning(t, r.id) {
			v.LatestBuild.StatusMessage, v.LatestBuild.CachedSteps = r.progress(), int(r.cached.Load())
		}
	}
	return v
}

func defaultsOf(b *store.Build) api.TemplateDefaults {
	return api.TemplateDefaults{
		Size: b.Size, Startup: b.Startup, AgentCmd: b.AgentCmd, PersistentPaths: b.PersistentPaths,
		Env: b.Defaults.Env, User: b.Defaults.User, WorkingDir: b.Defaults.WorkingDir,
	}
}

// Create records a template, starts its first build and returns its ID.
func (s *Service) Create(ctx context.Context, caller store.Caller, spec api.TemplateSpec, claim store.Claim) (string, error) {
	if err := s.touchArchives(ctx, caller.TeamID, uploadsOf(spec)...); err != nil {
		return "", err
	}
	ctx = context.WithoutCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &store.Template{Object: store.NewObject(caller.TeamID, "")}
	if err := setUnbuilt(t, spec); err != nil {
		return "", err
	}
	return t.ID, s.insert(ctx, t, spec, claim)
}

// insert records a new template and starts its build. The caller holds s.mu.
func (s *Service) insert(ctx context.Context, t *store.Template, spec api.TemplateSpec, claim store.Claim) error {
	if err := s.plan(ctx, t, spec); err != nil {
		return err
	}
	if err := s.setLogin(t, spec); err != nil {
		return err
	}
	if err := s.Store.Templates.Insert(ctx, t, claim); err != nil {
		return err
	}
	s.start(t)
	return nil
}

// setUnbuilt applies the parts of a spec that take no build.
func setUnbuilt(t *store.Template, spec api.TemplateSpec) error {
	if _, builtin := templates.Lookup(spec.Name); builtin && spec.Name != t.Name {
		return api.Invalid("name", "%q is a built-in template; choose a different name", spec.Name)
	}
	if spec.WarmPool < 0 || spec.WarmPool > api.MaxWarmPool {
		return api.Invalid("warm_pool", "%d is out of range; use 0 to %d", spec.WarmPool, api.MaxWarmPool)
	}
	t.Name, t.WarmPool = spec.Name, spec.WarmPool
	return api.CheckName(spec.Name)
}

func refuseBuiltin(t *store.Template) error {
	if t.TeamID == store.BuiltinTeam {
		return api.Errorf(api.CodeConflict, "%s is built in; make your own template with from_template = %[1]q", t.Name)
	}
	return nil
}

// checkShared keeps one team from rebuilding what all teams share, or cancelling that.
func checkShared(ctx context.Context, t *store.Template) error {
	if caller := store.CallerOf(ctx); t.TeamID == store.BuiltinTeam && caller.ID != "" && !caller.IsOperator() {
		return api.Errorf(api.CodeForbidden, "every team shares the built-in template %s, so only an operator can do this", t.Name)
	}
	return nil
}

// Update replaces a template's spec, and builds it if that is needed.
func (s *Service) Update(ctx context.Context, team, ref string, spec api.TemplateSpec) (string, error) {
	if err := s.touchArchives(ctx, team, uploadsOf(spec)...); err != nil {
		return "", err
	}
	return s.change(ctx, team, ref, func(t *store.Template) error {
		if err := refuseBuiltin(t); err != nil {
			return err
		}
		if t.Automatic {
			return api.Errorf(api.CodeConflict, "the appliance keeps %s for sandboxes from an image; make your own template with from_image", t.Name)
		}
		if err := setUnbuilt(t, spec); err != nil {
			return err
		}
		if err := s.setLogin(t, spec); err != nil {
			return err
		}
		if unsuccessful(t.Latest) || !sameContent(t.Latest.Spec, spec) {
			return s.plan(ctx, t, spec)
		}
		if t.Latest.Spec = stored(spec); t.Latest.State == api.BuildReady {
			t.Current = t.Latest
		}
		return nil
	})
}

// Rebuild builds a template again from its spec, unless a build is running.
func (s *Service) Rebuild(ctx context.Context, team, ref string, req api.RebuildRequest) (string, error) {
	t, err := s.Store.Templates.Get(ctx, team, ref)
	if err == nil {
		err = checkShared(ctx, t)
	}
	if err != nil {
		return "", err
	}
	return s.change(ctx, team, t.ID, func(t *store.Template) error {
		if t.Building() {
			return nil
		}
		err := s.plan(ctx, t, described(t).Spec)
		if err == nil && !req.Cache {
			t.Latest.CacheEpoch = t.Latest.ID
		}
		return err
	})
}

// change edits a template's record, and starts its latest build if that is new.
func (s *Service) change(ctx context.Context, team, ref string, edit func(*store.Template) error) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.Store.Templates.Update(context.WithoutCancel(ctx), team, ref, edit)
	if err != nil {
		return "", err
	}
	s.start(t)
	s.tellPools()
	return t.ID, nil
}

// Get returns a template.
func (s *Service) Get(ctx context.Context, team, ref string) (api.Template, error) {
	t, err := s.Store.Templates.Get(ctx, team, ref)
	if err != nil {
		return api.Template{}, err
	}
	storage, err := s.storageOf(ctx, t)
	return s.view(t, storage[t.ID]), err
}

// List returns a page of templates, the built-in ones included.
func (s *Service) List(ctx context.Context, team string, page store.Page) (api.Page[api.Template], error) {
	found, next, err := s.Store.Templates.List(ctx, team, page)
	if err != nil {
		return api.Page[api.Template]{}, err
	}
	storage, err := s.storageOf(ctx, found...)
	return store.View(found, next, func(t *store.Template) api.Template { return s.view(t, storage[t.ID]) }), err
}

// Delete deletes a template and ends its build. Sandboxes and child templates
// have their own links to what they need of it.
func (s *Service) Delete(ctx context.Context, team, ref string) error {
	t, err := s.Store.Templates.Get(ctx, team, ref)
	if err != nil {
		return err
	}
	if err := refuseBuiltin(t); err != nil {
		return err
	}
	s.mu.Lock()
	if err = s.Store.Templates.Delete(context.WithoutCancel(ctx), t.ID); err == nil {
		if r := s.running[t.ID]; r != nil {
			r.cancel(errDeleted)
		}
		s.sweepAfter(t.ID)
	}
	s.mu.Unlock()
	if err == nil {
		s.Wait(ctx, t.ID)
	}
	return err
}
