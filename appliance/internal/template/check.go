package template

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

const (
	maxPathBytes = 4095
)

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

// checkSpec checks the parts of a spec that refer to nothing else.
func checkSpec(spec api.TemplateSpec) error {
	if len(spec.Triggers) > api.MaxTriggers {
		return api.Invalid("triggers", "has %d keys; use at most %d", len(spec.Triggers), api.MaxTriggers)
	}
	return cmp.Or(checkSteps(spec.Steps), egress.CheckRules("egress.", spec.Egress), spec.Startup.Check(), api.CheckWord("agent_cmd", spec.AgentCmd))
}

func checkSteps(steps []api.Step) error {
	if len(steps) > api.MaxSteps {
		return api.Invalid("steps", "has %d steps; use at most %d", len(steps), api.MaxSteps)
	}
	inline := 0
	for i, step := range steps {
		field := api.Index("steps", i)
		if count(step.Run != "", len(step.Env) > 0, step.Workdir != "", step.User != "", step.Copy != nil) != 1 {
			return api.Invalid(field, "set exactly one of run, env, workdir, user and copy")
		}
		if err := cmp.Or(
			api.CheckUser(field+".user", step.User), api.CheckWord(field+".run", step.Run),
			api.CheckWord(field+".workdir", step.Workdir), api.CheckEnv(field+".env", step.Env),
		); err != nil {
			return err
		}
		if step.Copy == nil {
			continue
		}
		if err := checkCopy(field+".copy", *step.Copy); err != nil {
			return err
		}
		if inline += len(step.Copy.Inline()); inline > api.MaxInlineBytes {
			return api.Invalid(field+".copy", "brings the steps' content to more than %d bytes; give larger files as source", api.MaxInlineBytes)
		}
	}
	return nil
}

func checkCopy(field string, c api.Copy) error {
	switch to, at := c.Destination, field+".destination"; {
	case to == "" || len(to) > maxPathBytes || strings.ContainsFunc(to, func(r rune) bool { return r < ' ' }):
		return api.Invalid(at, "is not usable; give a path of 1 to %d bytes, with no line break", maxPathBytes)
	case !c.Directory && (strings.HasSuffix(to, "/") || path.Base(to) == "." || path.Base(to) == ".."):
		return api.Invalid(at, "%q is a directory; give the whole path that the file is to have", to)
	case inMemory(path.Clean(to)):
		return api.Invalid(at, "%s is not on a disk; choose a path outside /proc, /sys, /dev and /run", to)
	}
	return c.Check(field)
}

func within(p, dir string) bool { return strings.HasPrefix(p+"/", dir+"/") }

func inMemory(p string) bool {
	return slices.ContainsFunc([]string{"/proc", "/sys", "/dev", "/run"}, func(dir string) bool { return within(p, dir) })
}

func cleanPersistentPaths(paths []string) ([]string, error) {
	const field = "persistent_paths"
	if len(paths) > api.MaxPersistentPaths || len(strings.Join(paths, "")) > api.MaxPersistentBytes {
		return nil, api.Invalid(field, "is too long; use at most %d paths of %d bytes in all", api.MaxPersistentPaths, api.MaxPersistentBytes)
	}
	var cleaned []string
	for i, given := range paths {
		p := path.Clean(given)
		switch {
		case !path.IsAbs(p) || p == "/" || len(p) > 80 || strings.ContainsFunc(p, func(r rune) bool { return r < ' ' }):
			return nil, api.Invalid(api.Index(field, i), "%q is not usable; give an absolute path of at most 80 bytes below /", given)
		case inMemory(p):
			return nil, api.Invalid(api.Index(field, i), "%s is not on a disk; choose a path outside /proc, /sys, /dev and /run", p)
		case slices.ContainsFunc(cleaned, func(other string) bool { return within(p, other) || within(other, p) }):
			return nil, api.Invalid(api.Index(field, i), "%s overlaps another of the paths; keep only the outer one", p)
		}
		cleaned = append(cleaned, p)
	}
	return cleaned, nil
}
