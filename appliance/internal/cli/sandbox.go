package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) sandboxCommand() *cobra.Command {
	return group("sandbox", "sandboxes", "Create and manage sandboxes",
		a.sandboxCreateCommand(),
		a.sandboxListCommand(),
		objectCommand(a, "get", "Describe a sandbox, without waking it", (*client.Client).GetSandbox, sandboxDetails),
		a.sandboxUpdateCommand(),
		objectCommand(a, "pause", "Save a sandbox's memory and stop running it", (*client.Client).PauseSandbox, sandboxRow),
		objectCommand(a, "resume", "Continue a paused sandbox, or boot a stopped one", (*client.Client).ResumeSandbox, sandboxRow),
		objectCommand(a, "restart", "End a sandbox's processes and boot it from its disk", (*client.Client).RestartSandbox, sandboxRow),
		a.prepareCommand(),
		a.tokenCommand(),
		a.revokeTokenCommand(),
		a.forkCommand(),
		a.rollbackCommand(),
		a.deleteCommand("sandbox", "Delete sandboxes and their disks", (*client.Client).DeleteSandbox),
		a.networkCommand("Show what a sandbox reached and was refused, newest first",
			"The sandbox has not tried to reach anything yet.", (*client.Client).NetworkLog),
	)
}

// addSandboxFlags adds the flags that create, fork and update share.
func addSandboxFlags(cmd *cobra.Command, spec *api.SandboxSpec, egress *ruleEdit, workspace *workspaceFlags) {
	flags := cmd.Flags()
	flags.Var(listFlag(&spec.EgressPolicies), "egress-policy", "apply the egress policy `NAME` (repeatable)")
	addRuleFlags(cmd, &egress.add)
	flags.BoolVar(&egress.clear, "clear-egress", false, "drop the --allow and --deny rules that it has or would inherit")
	flags.Var(pairFlag(&spec.Secrets), "secret", "put a stand-in for a secret in a variable, as `VAR=NAME` (repeatable)")
	flags.Var(pairFlag(&spec.Env), "env", "set a variable, as `VAR=VALUE` (repeatable)")
	flags.Var(pairFlag(&spec.Metadata), "metadata", "set a label, as `KEY=VALUE` (repeatable)")
	flags.Var(listFlag(&spec.LogFiles), "log-file", "put what is added to the sandbox's file at `PATH` in the audit trail (repeatable)")
	flags.Var(pairFlag(&spec.HostLabels), "host-label", "keep it on hosts with the label `KEY=VALUE` (repeatable)")
	addOwnerFlag(cmd, &spec.Owner)
	addControlFlags(cmd, &spec.Controls)
	workspace.add(cmd)
}

func (a *app) sandboxCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a sandbox",
		Long: "Create a sandbox and wait until it is prepared. Without NAME, one is made up. The\nsize defaults to the template's, and a fork has its source's.\n\n" +
			workspaceHelp + "\n\n" + ruleHelp,
		Example: "  ingle sandbox create agent --template code-interpreter --memory-mib 2048 \\\n" +
			"    --egress-policy github-read --secret GITHUB_TOKEN=github \\\n" +
			"    --file /workspace/app=./app --setup-script-file setup.sh --desired-state paused",
		Args: argCount(0, 1),
	})
	var spec api.SandboxSpec
	cmd.Flags().StringVar(&spec.Template, "template", "", "start from the template `NAME` (default base)")
	cmd.Flags().Var(refFlag(&spec.FromSnapshot), "from-snapshot", "fork the snapshot `NAME`")
	cmd.Flags().Var(refFlag(&spec.FromSandbox), "from-sandbox", "fork the sandbox `NAME`")
	cmd.Flags().Var(refFlag(&spec.FromImage), "from-image", "start from the public OCI image `REFERENCE`, with no template of your own")
	cmd.MarkFlagsMutuallyExclusive("template", "from-image", "from-snapshot", "from-sandbox")
	cmd.Flags().Var(versionFlag(&spec.TemplateVersion), "template-version", "start from `VERSION` of the template, a number or latest (default latest)")
	cmd.MarkFlagsMutuallyExclusive("template-version", "from-image", "from-snapshot", "from-sandbox")
	var egress ruleEdit
	var workspace workspaceFlags
	addSandboxFlags(cmd, &spec, &egress, &workspace)
	addSizeFlags(cmd, &spec.Size)
	noWait := cmd.Flags().Bool("no-wait", false, "return while the sandbox is still being created or prepared")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) == 1 {
			spec.Name = args[0]
		}
		if spec.TemplateVersion == latestVersion {
			spec.TemplateVersion = 0
		}
		if err := a.loadWorkspace(ctx, &workspace); err != nil {
			return err
		}
		spec.Egress, spec.Workspace = egress.declared(), workspace.set
		sb, err := c.CreateSandbox(ctx, spec)
		if err == nil && !*noWait {
			sb, err = a.awaitSandbox(ctx, c, sb)
		}
		if err != nil {
			return err
		}
		return a.print(sb, sandboxRow(*sb))
	})
}

func (a *app) awaitSandbox(ctx context.Context, c *client.Client, created *api.Sandbox) (*api.Sandbox, error) {
	a.notef("Creating sandbox %s", created.Name)
	sb, err := c.WaitSandbox(ctx, created.ID, a.stages())
	switch {
	case err != nil && preparationFailed(sb):
		err = preparationError(sb)
	case err != nil && sb != nil:
		err = fmt.Errorf("%w\nRemove it with: ingle sandbox delete %s", err, sb.Name)
	case err != nil && ctx.Err() != nil:
		a.notef("The create carries on. Check on it with: ingle sandbox get %s", created.Name)
	}
	return sb, err
}

func (a *app) sandboxListCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "list", Short: "List sandboxes", Args: argCount(0, 0)})
	var filter api.SandboxFilter
	flags := cmd.Flags()
	flags.Var(choiceFlag((*string)(&filter.State), asStrings(api.SandboxStates())...), "state", "only those in `STATE`, such as running or paused")
	flags.StringVar(&filter.Template, "template", "", "only those of the template `NAME`")
	flags.StringVar(&filter.Host, "host", "", "only those on the host `NAME`")
	flags.StringVar(&filter.NamePrefix, "name-prefix", "", "only those whose name starts with `PREFIX`")
	flags.Var(pairFlag(&filter.Metadata), "metadata", "only those with the label `KEY=VALUE` (repeatable)")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		sandboxes, err := c.ListSandboxes(ctx, filter)
		if err != nil {
			return err
		}
		hint := "No sandboxes yet. Create one with: ingle sandbox create NAME"
		if filter.State != "" || filter.Template != "" || filter.Host != "" || filter.NamePrefix != "" || filter.Metadata != nil {
			hint = "No sandbox matches. See them all with: ingle sandbox list"
		}
		return a.printList(sandboxes, sandboxTable(sandboxes...), hint)
	})
}

func sandboxTable(sandboxes ...api.Sandbox) table {
	t := table{{"NAME", "STATE", "PREPARATION", "TEMPLATE", "VERSION", "VCPU", "MEMORY", "DISK", "OWNER", "AGE"}}
	for _, sb := range sandboxes {
		t.row(sb.Name, string(sb.State), cmp.Or(formatPreparation(sb.Preparation), "-"), cmp.Or(sb.Template, "(fork)"),
			cmp.Or(formatTemplateVersion(sb), "-"), formatCount(sb.VCPU), formatMiB(sb.MemoryMiB), formatMiB(sb.DiskMiB), sb.OwnerName,
			formatAge(time.Since(sb.CreatedAt)))
	}
	t.addHostColumn(sandboxes)
	return t
}

// sandboxRow shows one sandbox after a change, with the status message that
// says, for one, that a resume lost its memory.
func sandboxRow(sb api.Sandbox) table {
	t := sandboxTable(sb)
	if sb.StatusMessage != "" {
		t[0], t[1] = append(t[0], "STATUS"), append(t[1], sb.StatusMessage)
	}
	return t
}

func sandboxDetails(sb api.Sandbox) table {
	policies, secrets := slices.Clone(sb.EgressPolicies), maps.Clone(sb.Secrets)
	const revoked = " (deleted; grants nothing)"
	for i := range policies {
		if i < len(sb.EgressBindings) && sb.EgressBindings[i].Revoked {
			policies[i] += revoked
		}
	}
	for name := range secrets {
		if sb.SecretBindings[name].Revoked {
			secrets[name] += revoked
		}
	}

	var t table
	t.field("Name", sb.Name)
	t.field("ID", sb.ID)
	t.field("Owner", sb.OwnerName)
	t.field("State", string(sb.State))
	t.field("Status", splitLines(sb.StatusMessage)...)
	t.preparation(sb)
	t.whereabouts(sb)
	if sb.DeleteAt != nil {
		t.field("Will be deleted", formatTime(*sb.DeleteAt))
	}
	if sb.StaleGuest {
		t.field("Guest", "stale; a restart gives it the appliance's current kernel and agent")
	}
	t.field("From snapshot", cmp.Or(sb.FromSnapshot, sb.SnapshotID))
	t.field("From sandbox", sb.FromSandbox)
	t.field("Template", cmp.Or(sb.Template, sb.TemplateID))
	t.field("Image", sb.FromImage)
	t.templateVersion(sb)
	t.field("Persistent paths", sb.PersistentPaths...)
	t.field("Agent command", sb.AgentCmd)
	t.size(sb.Size)
	if hasDefaultEgress(sb) {
		policies = []string{"none, so the team's default applies; see ingle egress default"}
	}
	t.field("Egress policies", policies...)
	if sb.Egress != nil {
		t.rules(*sb.Egress)
	}
	t.field("Secrets", formatPairs(secrets)...)
	t.field("Env", formatPairs(sb.Env)...)
	t.field("Metadata", formatPairs(sb.Metadata)...)
	t.field("Log files", sb.LogFiles...)
	t.workspace(sb)
	t.controls(sb.Controls)
	t.usage(sb.Usage)
	t.field("Created", formatTime(sb.CreatedAt))
	t.field("Updated", formatTime(sb.UpdatedAt))
	return t
}

func hasDefaultEgress(sb api.Sandbox) bool {
	return len(sb.EgressPolicies) == 0 && (sb.Egress == nil || len(sb.Egress.Allow) == 0)
}

func (t *table) size(size api.Size) {
	t.field("vCPUs", formatCount(size.VCPU))
	t.field("Memory", formatMiB(size.MemoryMiB))
	t.field("Disk", formatMiB(size.DiskMiB))
}
