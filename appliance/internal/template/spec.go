package template

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/image"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// maxPersistentBytes keeps the paths within the kernel's command line.
const maxPersistentBytes = 768

// builtinBuild has the defaults of a template with no parent.
func builtinBuild() *store.Build {
	return &store.Build{
		State:           api.BuildPending,
		Size:            api.Size{VCPU: api.DefaultVCPU, MemoryMiB: api.DefaultMemoryMiB, DiskMiB: api.DefaultDiskMiB},
		PersistentPaths: []string{"/workspace", "/home"},
	}
}

// content returns a spec in a form in which equal ones build the same thing.
func content(spec api.TemplateSpec) api.TemplateSpec {
	spec.Name, spec.FromArchive = "", ""
	spec.EgressPolicies = slices.Sorted(slices.Values(spec.EgressPolicies))
	spec.PersistentPaths = slices.Sorted(slices.Values(spec.PersistentPaths))
	spec.Steps = append([]api.Step(nil), spec.Steps...)
	return spec
}

// plan checks a spec and makes a build of it the template's latest.
func (s *Service) plan(ctx context.Context, t *store.Template, spec api.TemplateSpec) error {
	if t.TeamID == store.BuiltinTeam {
		spec = builtinSpec(t.Name)
	}
	b, before := builtinBuild(), described(t)
	b.ID, b.Version, b.State, b.Spec, b.StartedAt = uuid.NewString(), 1, api.BuildBuilding, unnamed(spec), store.Now()
	if t.Latest != nil {
		b.Version = t.Latest.Version + 1
	}
	if t.TeamID != store.BuiltinTeam {
		if err := s.bindSource(ctx, t, b, before); err != nil {
			return err
		}
	}
	if err := checkSteps(spec.Steps); err != nil {
		return err
	}
	if len(spec.PersistentPaths) > 0 {
		var err error
		if b.PersistentPaths, err = cleanPersistentPaths(spec.PersistentPaths); err != nil {
			return err
		}
	}
	b.Size = spec.Or(b.Size)
	if err := b.Size.Check(); err != nil {
		return err
	}

	var err error
	b.Policies, err = s.Policies.Bind(ctx, t.TeamID, spec.EgressPolicies, before.Policies)
	t.Latest = b
	return err
}

// bindSource checks where a build starts from, and takes a parent's defaults.
func (s *Service) bindSource(ctx context.Context, t *store.Template, b, before *store.Build) error {
	spec := b.Spec
	switch {
	case count(spec.FromTemplate != "", spec.FromImage != "", spec.FromArchive != "") != 1:
		return api.Invalid("from_template", "set exactly one of from_template, from_image and from_archive")
	case (spec.FromArchive == "") != (spec.ArchiveSHA256 == ""):
		return api.Invalid("archive_sha256", "goes with from_archive; upload the archive, and set both or neither")
	case spec.FromImage != "":
		if err := image.CheckReference(spec.FromImage); err != nil {
			return api.Invalid("from_image", "%v", err)
		}
		return nil
	case spec.FromArchive != "":
		_, err := s.Upload(t.TeamID, spec.ArchiveSHA256, "archive_sha256")
		return err
	}

	boundID := ""
	if before.Spec.FromTemplate == spec.FromTemplate {
		boundID = before.ParentID
	}
	parent, err := s.Store.Templates.Rebind(ctx, t.TeamID, spec.FromTemplate, boundID, "from_template")
	if err != nil {
		return err
	}
	if err := s.refuseCycle(ctx, t, parent); err != nil {
		return err
	}
	if err := usable(parent, "from_template"); err != nil {
		return err
	}
	b.ParentID, b.Size, b.PersistentPaths = parent.ID, described(parent).Size, described(parent).PersistentPaths
	return nil
}

func (s *Service) refuseCycle(ctx context.Context, t, ancestor *store.Template) error {
	for seen := map[string]bool{}; !seen[ancestor.ID]; {
		if ancestor.ID == t.ID {
			return api.Invalid("from_template", "would make %s its own ancestor; start from another template", t.Name)
		}
		seen[ancestor.ID] = true
		if ancestor.Latest == nil || ancestor.Latest.ParentID == "" {
			break
		}
		next, err := s.Store.Templates.Get(ctx, t.TeamID, ancestor.Latest.ParentID)
		if api.HasCode(err, api.CodeNotFound) {
			break
		}
		if err != nil {
			return err
		}
		ancestor = next
	}
	return nil
}

// usable refuses a template that has no version and is not going to get one.
func usable(t *store.Template, field string) error {
	if t.TeamID != store.BuiltinTeam && described(t).State == api.BuildFailed {
		return api.Invalid(field, "the build of template %s failed; fix it or use another. The cause: %s", t.Name, t.Latest.Message)
	}
	return nil
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

func checkSteps(steps []api.Step) error {
	if len(steps) > api.MaxSteps {
		return api.Invalid("steps", "has %d steps; use at most %d", len(steps), api.MaxSteps)
	}
	for i, step := range steps {
		field := api.Index("steps", i)
		if count(step.Run != "", len(step.Env) > 0, step.Workdir != "", step.User != "") != 1 {
			return api.Invalid(field, "set exactly one of run, env, workdir and user")
		}
		if strings.HasPrefix(step.User, "-") || strings.ContainsFunc(step.User, func(r rune) bool { return r <= ' ' || r == '/' }) {
			return api.Invalid(field+".user", "%q is not a user; use a name or number, with an optional \":group\"", step.User)
		}
		for _, err := range []error{
			api.CheckWord(field+".run", step.Run), api.CheckWord(field+".workdir", step.Workdir), api.CheckEnv(field+".env", step.Env),
		} {
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func cleanPersistentPaths(paths []string) ([]string, error) {
	const field = "persistent_paths"
	if len(paths) > api.MaxPersistentPaths || len(strings.Join(paths, "")) > maxPersistentBytes {
		return nil, api.Invalid(field, "is too long; use at most %d paths of %d bytes in all", api.MaxPersistentPaths, maxPersistentBytes)
	}
	within := func(p, dir string) bool { return strings.HasPrefix(p+"/", dir+"/") }
	var cleaned []string
	for i, given := range paths {
		p := path.Clean(given)
		switch {
		case !path.IsAbs(p) || p == "/" || len(p) > 80 || strings.ContainsFunc(p, func(r rune) bool { return r < ' ' }):
			return nil, api.Invalid(api.Index(field, i), "%q is not usable; give an absolute path of at most 80 bytes below /", given)
		case slices.ContainsFunc([]string{"/proc", "/sys", "/dev", "/run"}, func(dir string) bool { return within(p, dir) }):
			return nil, api.Invalid(api.Index(field, i), "%s is not on a disk; choose a path outside /proc, /sys, /dev and /run", p)
		case slices.ContainsFunc(cleaned, func(other string) bool { return within(p, other) || within(other, p) }):
			return nil, api.Invalid(api.Index(field, i), "%s overlaps another of the paths; keep only the outer one", p)
		}
		cleaned = append(cleaned, p)
	}
	return cleaned, nil
}
