package template

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/image"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// builtinBuild has the defaults of a template with no parent.
func builtinBuild() *store.Build {
	return &store.Build{
		State:           api.BuildPending,
		Size:            api.Size{VCPU: api.DefaultVCPU, MemoryMiB: api.DefaultMemoryMiB, DiskMiB: api.DefaultDiskMiB},
		PersistentPaths: []string{"/workspace", "/home"},
	}
}

// sameContent reports whether two specs differ only in ways that no build shows.
func sameContent(a, b api.TemplateSpec) bool {
	return (a.FromArchive == "") == (b.FromArchive == "") && digest(content(a)) == digest(content(b))
}

func content(spec api.TemplateSpec) api.TemplateSpec {
	spec.Name, spec.FromArchive, spec.RegistryAuth, spec.WarmPool = "", "", nil, 0
	if spec.Egress.IsEmpty() {
		spec.Egress = nil
	}
	spec.EgressPolicies = slices.Sorted(slices.Values(spec.EgressPolicies))
	spec.PersistentPaths = slices.Sorted(slices.Values(spec.PersistentPaths))
	spec.Steps = slices.Clone(spec.Steps)
	for i, step := range spec.Steps {
		spec.Steps[i] = unlabelled(step)
	}
	return spec
}

// unlabelled returns a step without what only records where its content came from.
func unlabelled(step api.Step) api.Step {
	if step.Copy != nil {
		step.Copy = new(*step.Copy)
		step.Copy.Source, step.Copy.Exclude = "", nil
	}
	return step
}

// stored returns a spec as a build's record holds it: without the name, the pool and the password.
func stored(spec api.TemplateSpec) api.TemplateSpec {
	spec.Name, spec.WarmPool = "", 0
	if spec.RegistryAuth != nil {
		spec.RegistryAuth = &api.RegistryAuth{Username: spec.RegistryAuth.Username}
	}
	return spec
}

// plan checks a spec and makes a build of it the template's latest.
func (s *Service) plan(ctx context.Context, t *store.Template, spec api.TemplateSpec) (err error) {
	if t.TeamID == store.BuiltinTeam {
		spec = builtinSpec(t.Name)
	}
	b, before := builtinBuild(), described(t)
	b.ID, b.Version, b.State, b.Spec, b.StartedAt = uuid.NewString(), nextVersion(t), api.BuildBuilding, stored(spec), store.Now()
	b.Egress, b.Startup, b.AgentCmd = spec.Egress, spec.Startup, spec.AgentCmd
	if t.TeamID != store.BuiltinTeam {
		if err := s.bindSource(ctx, t, b, before); err != nil {
			return err
		}
	}
	if len(spec.PersistentPaths) > 0 {
		if b.PersistentPaths, err = cleanPersistentPaths(spec.PersistentPaths); err != nil {
			return err
		}
	}
	b.Size = spec.Or(b.Size)
	if err := cmp.Or(checkSpec(spec), s.checkUploads(ctx, t.TeamID, spec.Steps), b.Size.Check()); err != nil {
		return err
	}
	if b.Policies, err = s.Policies.Bind(ctx, t.TeamID, spec.EgressPolicies, before.Policies); err != nil {
		return err
	}
	// Each build has the stand-ins of the one before, which its cached steps may hold.
	last := cmp.Or(t.Latest, b)
	if b.Secrets, err = s.Secrets.Bind(ctx, t.TeamID, spec.Secrets, last.Secrets); err != nil {
		return err
	}
	if b.CacheEpoch = last.CacheEpoch; !maps.Equal(last.Spec.Triggers, spec.Triggers) {
		b.CacheEpoch = b.ID
	}
	if b.HostID, err = s.builderFor(ctx); err != nil {
		return err
	}
	t.Latest = b
	return nil
}

func (s *Service) checkUploads(ctx context.Context, team string, steps []api.Step) error {
	for i, step := range steps {
		if step.Copy != nil && step.Copy.SHA256 != "" {
			if err := s.checkUpload(ctx, team, step.Copy.SHA256, api.Index("steps", i)+".copy.sha256"); err != nil {
				return err
			}
		}
	}
	return nil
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
		return s.checkUpload(ctx, t.TeamID, spec.ArchiveSHA256, "archive_sha256")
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
	inheritCommands(b, described(parent))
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
	if t.TeamID != store.BuiltinTeam && unsuccessful(described(t)) {
		return api.Invalid(field, "%s", whyNoVersion(t))
	}
	return nil
}

func unsuccessful(b *store.Build) bool {
	return b.State == api.BuildFailed || b.State == api.BuildCancelled
}

func whyNoVersion(t *store.Template) string {
	if t.Latest.State == api.BuildCancelled {
		return fmt.Sprintf("the build of template %s was cancelled; rebuild it or use another", t.Name)
	}
	return fmt.Sprintf("the build of template %s failed; fix it or use another. The cause: %s", t.Name, t.Latest.Message)
}
