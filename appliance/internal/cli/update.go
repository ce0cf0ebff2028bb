package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// sandboxEdit is a change to single entries of a sandbox. The API replaces
// lists and maps whole, so an edit is applied to the sandbox as it was read.
// References to deleted objects are dropped, since sending one again would fail
// or, unasked, bind whatever has its name now.
type sandboxEdit struct {
	set                                                  api.SandboxSpec
	unsetPolicies, unsetSecrets, unsetEnv, unsetMetadata []string
	unsetLogFiles, unsetHostLabels                       []string
	egress                                               ruleEdit
	workspace                                            workspaceFlags
}

func (a *app) sandboxUpdateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "update NAME",
		Short: "Change a sandbox",
		Long: "Change a sandbox, and wait for any preparation that this starts. Entries that no flag\n" +
			"names stay as they are. A new size restarts a running sandbox and stops a paused one;\n" +
			"both keep the disk, which can only grow.\n\n" +
			"A new --template-version ends its processes too, and discards every file outside its\n" +
			"persistent paths. A setup script that has succeeded runs again only with a new\n" +
			"--setup-version.",
		Example: "  ingle sandbox update agent --env TEAM=payments --unset-secret GITHUB_TOKEN\n" +
			"  ingle sandbox update agent --setup-script-file setup.sh --setup-version 2",
		Args: argCount(1, 1),
	})
	var edit sandboxEdit
	flags := cmd.Flags()
	flags.StringVar(&edit.set.Name, "name", "", "rename the sandbox to `NAME`")
	flags.Var(versionFlag(&edit.set.TemplateVersion), "template-version",
		"move it to `VERSION` of its template, a number or latest, discarding every file outside its persistent paths")
	addSandboxFlags(cmd, &edit.set, &edit.egress, &edit.workspace)
	edit.egress.addUnsetFlags(cmd)
	edit.workspace.addUnsetFlags(cmd)
	addSizeFlags(cmd, &edit.set.Size)
	flags.Var(listFlag(&edit.unsetPolicies), "unset-egress-policy", "remove the egress policy `NAME` (repeatable)")
	flags.Var(listFlag(&edit.unsetSecrets), "unset-secret", "remove the secret in the variable `VAR` (repeatable)")
	flags.Var(listFlag(&edit.unsetEnv), "unset-env", "remove the variable `VAR` (repeatable)")
	flags.Var(listFlag(&edit.unsetMetadata), "unset-metadata", "remove the label `KEY` (repeatable)")
	flags.Var(listFlag(&edit.unsetLogFiles), "unset-log-file", "stop recording the log file at `PATH` (repeatable)")
	flags.Var(listFlag(&edit.unsetHostLabels), "unset-host-label", "stop asking for the host label `KEY` (repeatable)")
	noWait := flags.Bool("no-wait", false, "return while the sandbox is still being prepared")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		sb, prepares, err := a.updateSandbox(ctx, c, cmd, args[0], &edit)
		if err == nil && prepares && !*noWait {
			sb, err = a.awaitPreparation(ctx, c, sb)
		}
		if err != nil {
			return err
		}
		return a.print(sb, sandboxDetails(*sb))
	})
}

// updateSandbox makes an edit, and reports whether the sandbox's preparation is
// part of it. One that was running or had failed before an unrelated edit is not.
func (a *app) updateSandbox(ctx context.Context, c *client.Client, cmd *cobra.Command, ref string, edit *sandboxEdit) (_ *api.Sandbox, prepares bool, _ error) {
	// Uploads come first, so that the sandbox is written back soon after it is read.
	if err := a.loadWorkspace(ctx, &edit.workspace); err != nil {
		return nil, false, err
	}
	before, err := c.GetSandbox(ctx, ref)
	if err != nil {
		return nil, false, err
	}
	names, err := edit.policyNames(ctx, c)
	if err != nil {
		return nil, false, err
	}
	update, err := edit.apply(before, names)
	if err != nil {
		return nil, false, err
	}
	addControlChanges(&update, cmd, edit.set.Controls)
	if prepares, err = edit.workspace.addChanges(&update, cmd, before.Workspace); err != nil {
		return nil, false, err
	}
	switch {
	case update.TemplateVersion != nil:
		prepares = true
		a.notef("Moving sandbox %s from template version %d to %d, which %s",
			before.Name, before.TemplateVersion, *update.TemplateVersion, moveCost(before))
	case update != api.SandboxUpdate{}:
	case edit.set.TemplateVersion != 0:
		a.notef("Sandbox %s has template version %d already.", before.Name, before.TemplateVersion)
		return before, false, nil
	default:
		return nil, false, usagef("nothing to change; give at least one flag, such as --env or --memory-mib")
	}
	sb, err := c.UpdateSandbox(ctx, before.ID, update)
	if err != nil {
		return nil, false, err
	}
	if edit.workspace.scriptFile != "" && setupIsDone(before) && sb.SetupVersion == before.SetupVersion {
		a.notef("The setup has succeeded before, so the script is stored but not run. Run it with: ingle sandbox update %s --setup-version %d",
			sb.Name, sb.SetupVersion+1)
	}
	return sb, prepares || sb.Preparing() && !before.Preparing(), nil
}

func (e *sandboxEdit) editsPolicies() bool { return len(e.set.EgressPolicies)+len(e.unsetPolicies) > 0 }

// policyNames maps IDs to names if the edit touches policies, so that a flag
// can name a policy that was bound by its ID.
func (e *sandboxEdit) policyNames(ctx context.Context, c *client.Client) (map[string]string, error) {
	if !e.editsPolicies() {
		return nil, nil
	}
	policies, err := c.ListEgressPolicies(ctx)
	names := map[string]string{}
	for _, policy := range policies {
		names[policy.ID] = policy.Name
	}
	return names, err
}

// apply returns the update that makes the edit. names is from policyNames.
func (e *sandboxEdit) apply(sb *api.Sandbox, names map[string]string) (update api.SandboxUpdate, err error) {
	update.Name, update.Owner = ifSet(e.set.Name), ifSet(e.set.Owner)
	update.VCPU, update.MemoryMiB, update.DiskMiB = ifSet(e.set.VCPU), ifSet(e.set.MemoryMiB), ifSet(e.set.DiskMiB)
	if update.TemplateVersion, err = moveTo(sb, e.set.TemplateVersion); err != nil {
		return update, err
	}
	if update.Env, err = editMap("sandbox has no variable", sb.Env, e.set.Env, e.unsetEnv); err != nil {
		return update, err
	}
	if update.Metadata, err = editMap("sandbox has no label", sb.Metadata, e.set.Metadata, e.unsetMetadata); err != nil {
		return update, err
	}
	if update.HostLabels, err = editMap("sandbox has no host label", sb.HostLabels, e.set.HostLabels, e.unsetHostLabels); err != nil {
		return update, err
	}
	if update.LogFiles, err = e.logFiles(sb); err != nil {
		return update, err
	}
	if update.Secrets, err = e.secrets(sb); err != nil {
		return update, err
	}
	if update.Egress, err = e.egress.apply(sb.Egress); err != nil {
		return update, err
	}
	update.EgressPolicies, err = e.policies(sb, names)
	return update, err
}

func (e *sandboxEdit) logFiles(sb *api.Sandbox) (*[]string, error) {
	if len(e.set.LogFiles)+len(e.unsetLogFiles) == 0 {
		return nil, nil
	}
	for _, path := range e.unsetLogFiles {
		if !slices.Contains(sb.LogFiles, path) {
			return nil, fmt.Errorf("the sandbox has no log file %q", path)
		}
	}
	paths := slices.DeleteFunc(append([]string{}, sb.LogFiles...), func(path string) bool { return slices.Contains(e.unsetLogFiles, path) })
	for _, path := range e.set.LogFiles {
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return &paths, nil
}

func (e *sandboxEdit) secrets(sb *api.Sandbox) (*map[string]string, error) {
	secrets, err := editMap("sandbox has no secret in the variable", sb.Secrets, e.set.Secrets, e.unsetSecrets)
	if secrets == nil {
		return nil, err
	}
	maps.DeleteFunc(*secrets, func(variable, _ string) bool {
		_, named := e.set.Secrets[variable]
		return !named && sb.SecretBindings[variable].Revoked
	})
	return secrets, nil
}

func (e *sandboxEdit) policies(sb *api.Sandbox, names map[string]string) (*[]string, error) {
	if !e.editsPolicies() {
		return nil, nil
	}
	policies := []string{}
	var known, keptAliases []string
	for i, binding := range sb.EgressBindings[:min(len(sb.EgressBindings), len(sb.EgressPolicies))] {
		aliases := []string{binding.ID, names[binding.ID], sb.EgressPolicies[i]}
		known = append(known, aliases...)
		unset := slices.ContainsFunc(e.unsetPolicies, func(ref string) bool { return slices.Contains(aliases, ref) })
		if !unset && !binding.Revoked {
			policies = append(policies, sb.EgressPolicies[i])
			keptAliases = append(keptAliases, aliases...)
		}
	}
	for _, ref := range e.unsetPolicies {
		if !slices.Contains(known, ref) {
			return nil, fmt.Errorf("the sandbox has no egress policy %q", ref)
		}
	}
	for _, ref := range e.set.EgressPolicies {
		if !slices.Contains(keptAliases, ref) && !slices.Contains(policies, ref) {
			policies = append(policies, ref)
		}
	}
	return &policies, nil
}

// editMap returns current with the changes made, or nil if there are none.
// Unsetting a missing key is an error, so that a typo cannot leave access in place.
// lacks words that error, as in "sandbox has no label".
func editMap[V any](lacks string, current, set map[string]V, unset []string) (*map[string]V, error) {
	if len(set)+len(unset) == 0 {
		return nil, nil
	}
	edited := map[string]V{}
	maps.Copy(edited, current)
	for _, key := range unset {
		if _, ok := current[key]; !ok {
			return nil, fmt.Errorf("the %s %q", lacks, key)
		}
		delete(edited, key)
	}
	maps.Copy(edited, set)
	return &edited, nil
}

func ifSet[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
