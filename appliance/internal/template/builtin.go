package template

import (
	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/templates"
)

// builtinSpec is what this release declares of a built-in template besides its root.
func builtinSpec(name string) api.TemplateSpec {
	t, _ := templates.Lookup(name) // the build of one that a release has dropped says so
	return api.TemplateSpec{Size: t.Size, Startup: t.Startup, AgentCmd: t.AgentCmd, PersistentPaths: t.PersistentPaths}
}

// pendingBuild describes a built-in template before its first build, so that
// sandboxes and children that wait for that get the same defaults as later ones.
func pendingBuild(name string) *store.Build {
	b, spec := builtinBuild(), builtinSpec(name)
	b.Spec, b.Size, b.Startup, b.AgentCmd = spec, spec.Or(b.Size), spec.Startup, spec.AgentCmd
	if len(spec.PersistentPaths) > 0 {
		b.PersistentPaths = spec.PersistentPaths
	}
	return b
}

// description is empty unless the template is built in.
func description(t *store.Template) string {
	if t.TeamID != store.BuiltinTeam {
		return ""
	}
	builtin, _ := templates.Lookup(t.Name)
	return builtin.Description
}
