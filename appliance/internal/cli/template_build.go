package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func isBuilding(t *api.Template) bool {
	return t.LatestBuild != nil && t.LatestBuild.State == api.BuildBuilding
}

// awaitBuild shows the log of a template's latest build on stderr until it ends.
func (a *app) awaitBuild(ctx context.Context, c *client.Client, started *api.Template) (*api.Template, error) {
	a.notef("Building template %s", started.Name)
	stages := a.stages()
	// The build does not depend on its log, so neither does the outcome.
	if err := a.streamBuild(ctx, c, started); err != nil && ctx.Err() == nil {
		a.notef("The log was cut, so only the build's stages follow: %v", err)
	}
	t, err := c.WaitTemplate(ctx, started.ID, stages)
	switch {
	case err != nil && t != nil:
		err = fmt.Errorf("%w\n\nSee the whole log with: ingle template logs %s", err, t.Name)
		if t.Version > 0 {
			err = fmt.Errorf("%w\nThe template keeps version %d and its spec", err, t.Version)
		}
	case err != nil && ctx.Err() != nil:
		a.notef("The build runs on.\nFollow it with: ingle template logs -f %s\nCancel it with: ingle template cancel %[1]s", started.Name)
	}
	return t, err
}

func (a *app) streamBuild(ctx context.Context, c *client.Client, t *api.Template) error {
	if t.LatestBuild == nil {
		return nil
	}
	log, err := c.FollowBuildLog(ctx, t.ID, t.LatestBuild.Version)
	if err != nil {
		return err
	}
	defer log.Close()
	out := &indenter{w: a.stderr}
	defer out.endLine()
	return copyEscaped(out, log)
}

// indenter indents each line, so that none can pass for a message of ingle's.
type indenter struct {
	w       io.Writer
	midLine bool
}

func (i *indenter) Write(p []byte) (int, error) {
	var indented []byte
	for line := range bytes.Lines(p) {
		if !i.midLine {
			indented = append(indented, "  "...)
		}
		indented, i.midLine = append(indented, line...), line[len(line)-1] != '\n'
	}
	if _, err := i.w.Write(indented); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (i *indenter) endLine() {
	if i.midLine {
		fmt.Fprintln(i.w)
	}
}

func (a *app) templateRebuildCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "rebuild NAME",
		Short: "Build a new version of a template",
		Long:  "Build a new version from the same spec, and show the build's log. If a build is\nrunning, follow that one. Sandboxes keep the version that they have.",
		Args:  argCount(1, 1),
	})
	var req api.RebuildRequest
	cmd.Flags().BoolVar(&req.Cache, "cache", false, "reuse the leading steps that have not changed, as an update does")
	noWait := addBuildWaitFlag(cmd)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		t, err := c.RebuildTemplate(ctx, args[0], req)
		if err == nil && !*noWait {
			t, err = a.awaitBuild(ctx, c, t)
		}
		if err != nil {
			return err
		}
		return a.print(t, templateTable(*t))
	})
}

func addBuildWaitFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("no-wait", false, "return while the build is still running")
}

func (a *app) templateLogsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logs NAME", Short: "Show what a template's build has printed", Args: argCount(1, 1)}
	version := 0
	cmd.Flags().Var(countFlag(&version), "version", "show the build of version `N` (default: the latest build)")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on until the build ends")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if version == 0 {
			t, err := c.GetTemplate(ctx, args[0])
			if err != nil {
				return err
			}
			if t.LatestBuild == nil {
				a.notef("Template %s has not been built yet. It is built when it is first used.", t.Name)
				return nil
			}
			version = t.LatestBuild.Version
		}
		open := c.BuildLog
		if *follow {
			open = c.FollowBuildLog
		}
		log, err := open(ctx, args[0], version)
		if err != nil {
			return err
		}
		defer log.Close()
		return copyEscaped(a.stdout, log)
	})
}
