package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
)

const stepHelp = "Each --run, --env, --workdir, --user and --copy is a step; the steps run in a microVM\n" +
	"in the order given. The egress and the secrets are the build's alone."

var sourceFlags = []string{"from-template", "from-image", "from-archive"}

// templateEdit is what the flags of create and update change in a spec. A
// create is an edit of the empty spec.
type templateEdit struct {
	set    api.TemplateSpec
	egress ruleEdit
	// copies are those of set.Steps, which lack their digests until templateSpec has run.
	copies                          []*api.Copy
	archive, username, passwordFile string

	clearSteps                                                    bool
	unset, unsetPolicies, unsetSecrets, unsetTriggers, unsetPaths []string
}

func (e *templateEdit) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(refFlag(&e.set.FromTemplate), "from-template", "start from the template `NAME`")
	flags.Var(refFlag(&e.set.FromImage), "from-image", "start from the OCI image `REFERENCE`")
	flags.Var(refFlag(&e.archive), "from-archive", "start from a local image archive or root tarball, `FILE`")
	cmd.MarkFlagsMutuallyExclusive(sourceFlags...)
	flags.Var(refFlag(&e.username), "registry-username", "log in to the image's registry as `USER`")
	flags.Var(refFlag(&e.passwordFile), "registry-password-file", "read the registry's password from `FILE` (default: standard input, or a prompt)")
	e.addStepFlags(cmd)
	flags.Var(listFlag(&e.set.EgressPolicies), "egress-policy", "let the build reach what the egress policy `NAME` allows (repeatable)")
	addRuleFlags(cmd, &e.egress.add)
	flags.Var(pairFlag(&e.set.Secrets), "secret", "give the build a stand-in for a secret in a variable, as `VAR=NAME` (repeatable)")
	addStartupFlags(cmd, &e.set.Startup, "run `COMMAND` in the background; sandboxes start with it running")
	flags.Var(refFlag(&e.set.AgentCmd), "agent-cmd", "name the `COMMAND` that runs the template's agent, with the prompt as $1")
	flags.Var(pairFlag(&e.set.Triggers), "trigger", "set `KEY=VALUE`, whose change starts a build with no cache (repeatable)")
	flags.Var(listFlag(&e.set.PersistentPaths), "persistent-path", "keep `DIR` on each sandbox's own disk (repeatable)")
	flags.IntVar(&e.set.WarmPool, "warm-pool", 0, "keep `N` guests restored on each host for new sandboxes")
	addSizeFlags(cmd, &e.set.Size)
}

// addStepFlags adds flags that each append a step, so that their order is kept.
func (e *templateEdit) addStepFlags(cmd *cobra.Command) {
	add := func(name, usage string, flag func(*api.Step) flagFunc) {
		cmd.Flags().Var(flagFunc(func(value string) error {
			var step api.Step
			err := flag(&step)(value)
			e.set.Steps = append(e.set.Steps, step)
			return err
		}), name, usage)
	}
	add("run", "step: run `COMMAND` with /bin/sh -c", func(s *api.Step) flagFunc { return refFlag(&s.Run) })
	add("env", "step: set a variable, as `VAR=VALUE`", func(s *api.Step) flagFunc { return pairFlag(&s.Env) })
	add("workdir", "step: work in `DIR`, making it if need be", func(s *api.Step) flagFunc { return refFlag(&s.Workdir) })
	add("user", "step: run as `USER`, adding it if need be", func(s *api.Step) flagFunc { return refFlag(&s.User) })
	add("copy", "step: place a local file or directory at a path, as `PATH=LOCAL`", func(s *api.Step) flagFunc {
		return func(text string) (err error) {
			s.Copy, err = parseCopy(text)
			e.copies = append(e.copies, s.Copy)
			return err
		}
	})
	addSourceOptions(cmd, "copy", &e.copies)
}

// templateUnsetters remove each field that --unset takes, under its name in the API.
var templateUnsetters = map[string]func(*api.TemplateSpec){
	"registry_auth":    func(s *api.TemplateSpec) { s.RegistryAuth = nil },
	"start_cmd":        func(s *api.TemplateSpec) { s.StartCmd = "" },
	"ready_cmd":        func(s *api.TemplateSpec) { s.ReadyCmd = "" },
	"agent_cmd":        func(s *api.TemplateSpec) { s.AgentCmd = "" },
	"persistent_paths": func(s *api.TemplateSpec) { s.PersistentPaths = nil },
	"vcpu":             func(s *api.TemplateSpec) { s.VCPU = 0 },
	"memory_mib":       func(s *api.TemplateSpec) { s.MemoryMiB = 0 },
	"disk_mib":         func(s *api.TemplateSpec) { s.DiskMiB = 0 },
}

func (e *templateEdit) addUnsetFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&e.clearSteps, "clear-steps", false, "drop the steps that it has, so that those given replace them")
	flags.BoolVar(&e.egress.clear, "clear-egress", false, "drop the --allow and --deny rules that it has")
	e.egress.addUnsetFlags(cmd)
	flags.Var(listFlag(&e.unsetPolicies), "unset-egress-policy", "remove the egress policy `NAME` (repeatable)")
	flags.Var(listFlag(&e.unsetSecrets), "unset-secret", "remove the secret in the variable `VAR` (repeatable)")
	flags.Var(listFlag(&e.unsetTriggers), "unset-trigger", "remove the trigger `KEY` (repeatable)")
	flags.Var(listFlag(&e.unsetPaths), "unset-persistent-path", "remove the persistent path `DIR` (repeatable)")
	addFieldsFlag(cmd, &e.unset, slices.Sorted(maps.Keys(templateUnsetters))...)
}

// apply returns the spec of current with the edit made. The API replaces a spec
// whole, so it starts from a copy of all of it.
func (e *templateEdit) apply(cmd *cobra.Command, current api.Template) (api.TemplateSpec, error) {
	spec, set := current.TemplateSpec, e.set
	for _, field := range e.unset {
		templateUnsetters[field](&spec)
	}
	if e.clearSteps {
		spec.Steps = nil
	}
	spec.Name, spec.Steps = cmp.Or(set.Name, spec.Name), slices.Concat(spec.Steps, set.Steps)
	spec.StartCmd, spec.ReadyCmd = cmp.Or(set.StartCmd, spec.StartCmd), cmp.Or(set.ReadyCmd, spec.ReadyCmd)
	spec.AgentCmd = cmp.Or(set.AgentCmd, spec.AgentCmd)
	spec.VCPU, spec.MemoryMiB, spec.DiskMiB = cmp.Or(set.VCPU, spec.VCPU), cmp.Or(set.MemoryMiB, spec.MemoryMiB), cmp.Or(set.DiskMiB, spec.DiskMiB)
	replace(&spec.ReadyTimeoutSeconds, ifGiven(cmd, "ready-timeout", set.ReadyTimeoutSeconds))
	replace(&spec.WarmPool, ifGiven(cmd, "warm-pool", set.WarmPool))

	egress, egressErr := e.egress.apply(spec.Egress)
	if egress != nil {
		if spec.Egress = egress; egress.IsEmpty() {
			spec.Egress = nil
		}
	}
	policies, policiesErr := editList("template has no egress policy", spec.EgressPolicies, set.EgressPolicies, e.unsetPolicies)
	replace(&spec.EgressPolicies, policies)
	secrets, secretsErr := editMap("template has no secret in the variable", spec.Secrets, set.Secrets, e.unsetSecrets)
	replace(&spec.Secrets, secrets)
	triggers, triggersErr := editMap("template has no trigger", spec.Triggers, set.Triggers, e.unsetTriggers)
	replace(&spec.Triggers, triggers)
	err := errors.Join(egressErr, policiesErr, secretsErr, triggersErr, e.applyPaths(&spec, current), e.applySource(&spec))
	return spec, err
}

// applyPaths edits the paths that are in force, since a first path of the
// template's own would otherwise displace those that it inherits.
func (e *templateEdit) applyPaths(spec *api.TemplateSpec, current api.Template) error {
	paths := spec.PersistentPaths
	if len(paths) == 0 && !slices.Contains(e.unset, "persistent_paths") {
		paths = current.Defaults.PersistentPaths
	}
	edited, err := editList("template has no persistent path", paths, e.set.PersistentPaths, e.unsetPaths)
	if edited != nil && len(*edited) == 0 {
		return errors.New("a template needs a persistent path; add another, or go back to the default with --unset persistent_paths")
	}
	replace(&spec.PersistentPaths, edited)
	return err
}

func (e *templateEdit) applySource(spec *api.TemplateSpec) error {
	if cmp.Or(e.set.FromTemplate, e.set.FromImage, e.archive) != "" {
		spec.FromTemplate, spec.FromImage, spec.FromArchive, spec.ArchiveSHA256 = e.set.FromTemplate, e.set.FromImage, "", ""
		if spec.FromImage == "" {
			spec.RegistryAuth = nil
		}
	}
	switch {
	case !e.logsIn():
	case spec.FromImage == "":
		return usagef("a registry login is only for a template with --from-image")
	case e.username != "":
		spec.RegistryAuth = &api.RegistryAuth{Username: e.username}
	case spec.RegistryAuth == nil:
		return usagef("--registry-password-file needs --registry-username")
	}
	return nil
}

func (e *templateEdit) logsIn() bool { return e.username != "" || e.passwordFile != "" }

// templateSpec returns the spec of current with the edit made, once the
// password that it needs has been read and its files have been uploaded.
func (a *app) templateSpec(ctx context.Context, cmd *cobra.Command, e *templateEdit, current api.Template) (api.TemplateSpec, error) {
	spec, err := e.apply(cmd, current)
	if err != nil {
		return spec, err
	}
	// A bad name should not cost an upload.
	if err := api.CheckName(spec.Name); err != nil {
		return spec, err
	}
	if e.logsIn() {
		password, err := a.readHidden(ctx, hiddenInput{"password", "--registry-password-file"}, cmp.Or(e.passwordFile, "-"))
		if err != nil {
			return spec, err
		}
		spec.RegistryAuth = &api.RegistryAuth{Username: spec.RegistryAuth.Username, Password: password}
	}
	if err := a.uploadSources(ctx, e.copies); err != nil {
		return spec, err
	}
	if e.archive != "" {
		uploaded, err := a.uploadArchive(ctx, e.archive)
		if err != nil {
			return spec, err
		}
		spec.FromArchive, spec.ArchiveSHA256 = filepath.Base(e.archive), uploaded.SHA256
	}
	return spec, nil
}

// editList is editMap for a list, whose order it keeps.
func editList(lacks string, current, add, unset []string) (*[]string, error) {
	if len(add)+len(unset) == 0 {
		return nil, nil
	}
	for _, item := range unset {
		if !slices.Contains(current, item) {
			return nil, fmt.Errorf("the %s %q; write it as get shows it", lacks, item)
		}
	}
	edited := slices.DeleteFunc(slices.Clone(current), func(item string) bool { return slices.Contains(unset, item) })
	for _, item := range add {
		if !slices.Contains(edited, item) {
			edited = append(edited, item)
		}
	}
	return &edited, nil
}

// replace sets a field, unless there is no new value.
func replace[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}
