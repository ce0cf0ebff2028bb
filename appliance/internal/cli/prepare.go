package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) prepareCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "prepare NAME",
		Short: "Retry a sandbox's failed preparation, or wait for a running one",
		Long: "Take up a preparation that failed, from the step that did, and wait for it. If none\n" +
			"has failed, only wait. To run a setup script that succeeded again, change its\n" +
			"--setup-version with ingle sandbox update.",
		Args: argCount(1, 1),
	})
	noWait := cmd.Flags().Bool("no-wait", false, "return while the sandbox is still being prepared")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		sb, err := c.PrepareSandbox(ctx, args[0])
		if err == nil && !*noWait {
			sb, err = a.awaitPreparation(ctx, c, sb)
		}
		if err != nil {
			return err
		}
		return a.print(sb, sandboxRow(*sb))
	})
}

// awaitPreparation waits for a sandbox that may hold work, so it never suggests deleting it.
func (a *app) awaitPreparation(ctx context.Context, c *client.Client, started *api.Sandbox) (*api.Sandbox, error) {
	if started.Preparing() {
		a.notef("Preparing sandbox %s", started.Name)
	}
	sb, err := c.WaitSandbox(ctx, started.ID, a.stages())
	switch {
	case err != nil && preparationFailed(sb):
		err = preparationError(sb)
	case err != nil && ctx.Err() != nil:
		a.notef("The preparation carries on. Check on it with: ingle sandbox get %s", started.Name)
	}
	return sb, err
}

func preparationFailed(sb *api.Sandbox) bool {
	return sb != nil && sb.State != api.SandboxFailed && sb.Preparation != nil && sb.Preparation.State == api.PreparationFailed
}

func preparationError(sb *api.Sandbox) error {
	return fmt.Errorf("the preparation of sandbox %s failed at %s: %s\n\n%s",
		sb.Name, sb.Preparation.Step, strings.TrimRight(sb.Preparation.Message, "\n"), strings.Join(preparationHints(sb), "\n"))
}

// preparationHints say what to do about a preparation that failed.
func preparationHints(sb *api.Sandbox) []string {
	var hints []string
	output := func(what, id string) {
		// The appliance's message may name the command already.
		if command := "ingle command logs " + sb.Name + " " + id; !strings.Contains(sb.Preparation.Message, command) {
			hints = append(hints, "Read the "+what+"'s output with: "+command)
		}
	}
	switch step := sb.Preparation.Step; {
	case step == api.StepSetupScript:
		output("script", api.CommandSetup)
	case sb.StartCmd != "" && (step == api.StepStartCmd || step == api.StepReadyCmd):
		output("start command", api.CommandStart)
	}
	return append(hints, "The sandbox is kept. Try again with: ingle sandbox prepare "+sb.Name)
}

func formatPreparation(p *api.Preparation) string {
	switch {
	case p == nil:
		return ""
	case p.Step == "" || p.State == api.PreparationReady:
		return p.State
	}
	return p.State + " (" + p.Step + ")"
}

func (t *table) preparation(sb api.Sandbox) {
	if sb.Preparation == nil {
		return
	}
	lines := append([]string{formatPreparation(sb.Preparation)}, splitLines(sb.Preparation.Message)...)
	if preparationFailed(&sb) {
		lines = append(lines, preparationHints(&sb)...)
	}
	t.field("Preparation", lines...)
}

func (t *table) workspace(sb api.Sandbox) {
	var files []string
	for _, path := range slices.Sorted(maps.Keys(sb.Files)) {
		files = append(files, formatFile(path, sb.Files[path]))
	}
	t.field("Files", files...)
	if sb.SetupScript != "" {
		outcome := "has not succeeded yet"
		if setupIsDone(&sb) {
			outcome = "has succeeded"
		}
		t.field("Setup script", fmt.Sprintf("%s; version %d %s", formatBytes(int64(len(sb.SetupScript))), sb.SetupVersion, outcome))
	}
	t.field("Setup timeout", formatSetting(sb.SetupTimeoutSeconds))
	t.startup(sb.Startup)
	t.field("Desired state", string(sb.DesiredState))
}

func setupIsDone(sb *api.Sandbox) bool {
	return sb.Preparation != nil && sb.Preparation.SetupVersion != nil && *sb.Preparation.SetupVersion == sb.SetupVersion
}

func (t *table) startup(startup api.Startup) {
	t.field("Start command", startup.StartCmd)
	t.field("Ready command", startup.ReadyCmd)
	t.field("Ready timeout", formatSetting(startup.ReadyTimeoutSeconds))
}
