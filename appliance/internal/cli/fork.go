package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// maxForks is the most that --count takes.
const maxForks = 1000

func (a *app) forkCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "fork SANDBOX [NAME...]",
		Short: "Copy a sandbox, with its running processes",
		Long: "Make a fork for each NAME, all from one instant, and wait until they are prepared. With\n" +
			"--count, NAME gets -1, -2 and so on. Without NAME, names are made up. With\n" +
			"--snapshot, leave out SANDBOX.\n\n" +
			"A fork has its source's size. It inherits the source's variables, secrets, egress\n" +
			"policies and own rules, each unless a flag gives others. Either of --allow and --deny\n" +
			"replaces the source's own rules of both kinds. It has its source's files and\n" +
			"processes, but is prepared only as its own flags say.",
		Example: "  ingle sandbox fork agent try-a try-b\n  ingle sandbox fork --snapshot prepared worker --count 10",
		Args:    argCount(0, math.MaxInt),
	})
	var spec api.SandboxSpec
	var count int
	cmd.Flags().StringVar(&spec.FromSnapshot, "snapshot", "", "fork the snapshot `NAME` in place of a sandbox")
	cmd.Flags().Var(countFlag(&count), "count", "make `N` forks")
	var egress ruleEdit
	var workspace workspaceFlags
	addSandboxFlags(cmd, &spec, &egress, &workspace)
	noWait := cmd.Flags().Bool("no-wait", false, "return while the forks are still starting or being prepared")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if !cmd.Flags().Changed("snapshot") && len(args) > 0 {
			spec.FromSandbox, args = args[0], args[1:]
		}
		if spec.FromSandbox == "" && spec.FromSnapshot == "" {
			return usagef("name a sandbox to fork, or give --snapshot")
		}
		names, err := forkNames(args, count)
		if err != nil {
			return err
		}
		if err := a.loadWorkspace(ctx, &workspace); err != nil {
			return err
		}
		spec.Egress, spec.Workspace = egress.declared(), workspace.set
		forks, err := a.createForks(ctx, c, spec, names)
		if len(forks) == 0 {
			return err
		}
		if !*noWait {
			err = errors.Join(err, a.awaitForks(ctx, c, forks))
		}
		return errors.Join(err, a.print(forks, sandboxTable(forks...)))
	})
}

// forkNames returns a name for each fork, empty where the appliance is to make one up.
func forkNames(given []string, count int) ([]string, error) {
	switch {
	case count > maxForks:
		return nil, usagef("--count is at most %d", maxForks)
	case len(given) == 0:
		return make([]string, max(count, 1)), nil
	case count > 0 && len(given) > 1:
		return nil, usagef("with --count, give one NAME to number, or none")
	}
	names := given
	if count > 0 {
		names = make([]string, count)
		for i := range names {
			names[i] = fmt.Sprintf("%s-%d", given[0], i+1)
		}
	}
	for _, name := range names {
		if err := api.CheckName(name); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// createForks stops at the first fork that is refused, and returns those before
// it. Several forks of a sandbox share one instant by way of a snapshot, which
// a fork no longer needs once its create has been answered.
func (a *app) createForks(ctx context.Context, c *client.Client, spec api.SandboxSpec, names []string) (forks []api.Sandbox, err error) {
	if spec.FromSandbox != "" && len(names) > 1 {
		name := "fork-" + strings.ToLower(rand.Text()[:12])
		if _, err := c.CreateSnapshot(ctx, api.SnapshotSpec{Name: name, Sandbox: spec.FromSandbox}); err != nil {
			if ctx.Err() != nil {
				a.notef("The snapshot may still be taken. Remove it with: ingle snapshot delete %s", name)
			}
			return nil, err
		}
		defer func() { err = errors.Join(err, discardSnapshot(ctx, c, name)) }()
		spec.FromSandbox, spec.FromSnapshot = "", name
	}
	for _, spec.Name = range names {
		sb, err := c.CreateSandbox(ctx, spec)
		if err != nil {
			return forks, err
		}
		forks = append(forks, *sb)
	}
	return forks, nil
}

// discardSnapshot deletes a snapshot even after an interrupt.
func discardSnapshot(ctx context.Context, c *client.Client, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := c.DeleteSnapshot(ctx, name); err != nil {
		return fmt.Errorf("delete the forks' snapshot: %w\nRemove it with: ingle snapshot delete %s", err, name)
	}
	return nil
}

// awaitForks replaces each of forks with what it settles as.
func (a *app) awaitForks(ctx context.Context, c *client.Client, forks []api.Sandbox) error {
	var errs []error
	for i := range forks {
		sb, err := a.awaitSandbox(ctx, c, &forks[i])
		if sb != nil {
			forks[i] = *sb
		}
		if errs = append(errs, err); ctx.Err() != nil {
			break
		}
	}
	return errors.Join(errs...)
}
