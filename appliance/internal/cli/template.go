package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) templateCommand() *cobra.Command {
	return group("template", "templates", "Build and manage the images that sandboxes start from",
		a.templateCreateCommand(),
		listCommand(a, "List templates", "No templates yet. Create one with: ingle template create NAME --from-image IMAGE",
			(*client.Client).ListTemplates, templateList),
		objectCommand(a, "get", "Describe a template", (*client.Client).GetTemplate, templateDetails),
		a.templateUpdateCommand(),
		a.templateRebuildCommand(),
		objectCommand(a, "cancel", "End a template's running build; its version stays as it was", (*client.Client).CancelBuild,
			func(t api.Template) table { return templateTable(t) }),
		a.templateLogsCommand(),
		a.deleteCommand("template", "Delete templates; their sandboxes carry on", (*client.Client).DeleteTemplate),
	)
}

func (a *app) templateCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create NAME",
		Short: "Create and build a template",
		Long:  "Create a template and show the log of its first build.\n\n" + stepHelp + "\n\n" + ruleHelp,
		Example: "  ingle template create acme-python --from-template code-interpreter \\\n" +
			"    --allow pypi.org --allow files.pythonhosted.org \\\n" +
			"    --copy /opt/requirements.txt=requirements.txt --run 'pip install -r /opt/requirements.txt'",
		Args: argCount(1, 1),
	})
	var edit templateEdit
	edit.add(cmd)
	cmd.MarkFlagsOneRequired(sourceFlags...)
	noWait := addBuildWaitFlag(cmd)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		edit.set.Name = args[0]
		spec, err := a.templateSpec(ctx, cmd, &edit, api.Template{})
		if err != nil {
			return err
		}
		t, err := c.CreateTemplate(ctx, spec)
		if err == nil && !*noWait {
			t, err = a.awaitBuild(ctx, c, t)
		}
		if err != nil {
			return err
		}
		return a.print(t, templateTable(*t))
	})
}

func (a *app) templateUpdateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "update NAME",
		Short: "Change a template, and build it if need be",
		Long: "Change a template. What no flag names stays as it is, and steps are added after those\n" +
			"that it has, unless --clear-steps is given. The change holds once its build succeeds.\n" +
			"Sandboxes keep the version that they have.\n\n" + stepHelp,
		Example: "  ingle template update acme-python --run 'pip install pytest' --memory-mib 2048",
		Args:    argCount(1, 1),
	})
	var edit templateEdit
	cmd.Flags().Var(refFlag(&edit.set.Name), "name", "rename the template to `NAME`")
	edit.add(cmd)
	edit.addUnsetFlags(cmd)
	noWait := addBuildWaitFlag(cmd)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if isZero(edit) && !cmd.Flags().Changed("ready-timeout") {
			return usagef("nothing to change; give at least one flag, such as --run, or use ingle template rebuild")
		}
		before, err := a.templateToEdit(ctx, c, args[0])
		if err != nil {
			return err
		}
		spec, err := a.templateSpec(ctx, cmd, &edit, *before)
		if err != nil {
			return err
		}
		t, err := c.UpdateTemplate(ctx, before.ID, spec)
		if err == nil && !*noWait && hasNewBuild(before, t) {
			t, err = a.awaitBuild(ctx, c, t)
		}
		if err != nil {
			return err
		}
		return a.print(t, templateDetails(*t))
	})
}

// templateToEdit returns a template whose spec an update can start from. One
// that has a version shows that version's spec, so an edit of it would undo
// whatever a running build is about to change.
func (a *app) templateToEdit(ctx context.Context, c *client.Client, ref string) (*api.Template, error) {
	t, err := c.GetTemplate(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case t.Version == 0 || t.LatestBuild == nil:
	case isBuilding(t):
		return nil, fmt.Errorf("template %s is being built, and an update now would drop what that build changes\n"+
			"Wait for it with: ingle template logs -f %[1]s\nOr cancel it with: ingle template cancel %[1]s", t.Name)
	case t.LatestBuild.State != api.BuildReady:
		a.notef("The latest build did not succeed, so this update starts from the spec of version %d.", t.Version)
	}
	return t, nil
}

// hasNewBuild reports whether an update started a build, which may have ended already.
func hasNewBuild(before, after *api.Template) bool {
	was, now := before.LatestBuild, after.LatestBuild
	return now != nil && (was == nil || !now.StartedAt.Equal(was.StartedAt) || now.Version != was.Version || isBuilding(after))
}
