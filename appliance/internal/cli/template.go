package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) templateCommand() *cobra.Command {
	return group("template", "templates", "Build and manage the images that sandboxes start from",
		a.templateCreateCommand(),
		listCommand(a, "List templates", "No templates yet. Create one with: ingle template create NAME --from-image IMAGE",
			(*client.Client).ListTemplates, templateTable),
		objectCommand(a, "get", "Describe a template", (*client.Client).GetTemplate, templateDetails),
		a.templateRebuildCommand(),
		a.templateLogsCommand(),
		a.deleteCommand("template", "Delete templates; their sandboxes carry on", (*client.Client).DeleteTemplate),
	)
}

func (a *app) templateCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create NAME",
		Short: "Create and build a template",
		Long: "Create a template and wait for its first build. Each --run, --env, --workdir and\n" +
			"--user is a step; the steps run in a microVM in the order given.",
		Example: "  ingle template create acme-python --from-template code-interpreter \\\n" +
			"    --workdir /workspace --run 'git init -q .'",
		Args: argCount(1, 1),
	})
	var spec api.TemplateSpec
	flags := cmd.Flags()
	flags.StringVar(&spec.FromTemplate, "from-template", "", "start from the template `NAME`")
	flags.StringVar(&spec.FromImage, "from-image", "", "start from the OCI image `REFERENCE`")
	archive := flags.String("from-archive", "", "start from a local image archive or root tarball, `FILE`")
	cmd.MarkFlagsOneRequired("from-template", "from-image", "from-archive")
	cmd.MarkFlagsMutuallyExclusive("from-template", "from-image", "from-archive")
	addStepFlags(cmd, &spec.Steps)
	flags.Var(listFlag(&spec.EgressPolicies), "egress-policy", "let the steps reach what the egress policy `NAME` allows (repeatable)")
	flags.Var(listFlag(&spec.PersistentPaths), "persistent-path", "keep `DIR` on each sandbox's own disk (repeatable)")
	addSizeFlags(cmd, &spec.Size)
	noWait := flags.Bool("no-wait", false, "return while the build is still running")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		spec.Name = args[0]
		// A bad name should not cost an upload.
		if err := api.CheckName(spec.Name); err != nil {
			return err
		}
		if *archive != "" {
			uploaded, err := a.uploadArchive(ctx, *archive)
			if err != nil {
				return err
			}
			spec.FromArchive, spec.ArchiveSHA256 = filepath.Base(*archive), uploaded.SHA256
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

// addStepFlags adds flags that each append a step, so that their order is kept.
func addStepFlags(cmd *cobra.Command, steps *[]api.Step) {
	add := func(name, usage string, set func(*api.Step, string) error) {
		cmd.Flags().Var(flagFunc(func(value string) error {
			if value == "" {
				return errors.New("it is empty")
			}
			*steps = append(*steps, api.Step{})
			return set(&(*steps)[len(*steps)-1], value)
		}), name, usage)
	}
	add("run", "step: run `COMMAND` with /bin/sh -c", func(s *api.Step, v string) error { s.Run = v; return nil })
	add("env", "step: set a variable, as `VAR=VALUE`", func(s *api.Step, v string) error { return pairFlag(&s.Env)(v) })
	add("workdir", "step: work in `DIR`, making it if need be", func(s *api.Step, v string) error { s.Workdir = v; return nil })
	add("user", "step: run as `USER`, adding it if need be", func(s *api.Step, v string) error { s.User = v; return nil })
}

// uploadArchive uses a client of its own, whose transport meters the upload.
func (a *app) uploadArchive(ctx context.Context, path string) (*api.Archive, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; give an image archive or a root tarball", path)
	}
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	var m meter
	m.total.Store(info.Size())
	cfg.WrapTransport = func(next http.RoundTripper) http.RoundTripper { return meteredTransport{next, &m} }
	c, err := client.New(cfg)
	if err != nil {
		return nil, err
	}
	defer a.show("Uploading", &m)()
	return c.UploadArchive(ctx, path)
}

type meteredTransport struct {
	next  http.RoundTripper
	meter *meter
}

func (t meteredTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil && req.Body != http.NoBody {
		req = req.Clone(req.Context())
		req.Body = struct {
			io.Reader
			io.Closer
		}{t.meter.count(req.Body), req.Body}
	}
	return t.next.RoundTrip(req)
}

func (a *app) awaitBuild(ctx context.Context, c *client.Client, started *api.Template) (*api.Template, error) {
	a.notef("Building template %s", started.Name)
	t, err := c.WaitTemplate(ctx, started.ID, a.stages())
	switch {
	case err != nil && t != nil:
		err = fmt.Errorf("%w\nSee the whole log with: ingle template logs %s", err, t.Name)
	case err != nil && ctx.Err() != nil:
		a.notef("The build carries on. Check on it with: ingle template get %s", started.Name)
	}
	return t, err
}

func (a *app) templateRebuildCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "rebuild NAME", Short: "Build a new version of a template", Args: argCount(1, 1)})
	noWait := cmd.Flags().Bool("no-wait", false, "return while the build is still running")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		t, err := c.RebuildTemplate(ctx, args[0], api.RebuildRequest{})
		if err == nil && !*noWait {
			t, err = a.awaitBuild(ctx, c, t)
		}
		if err != nil {
			return err
		}
		return a.print(t, templateTable(*t))
	})
}

func (a *app) templateLogsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logs NAME", Short: "Show what a template's build has printed", Args: argCount(1, 1)}
	version := 0
	cmd.Flags().Var(countFlag(&version), "version", "show the build of version `N` (default: the latest build)")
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
		log, err := c.BuildLog(ctx, args[0], version)
		if err != nil {
			return err
		}
		defer log.Close()
		return copyEscaped(a.stdout, log)
	})
}

func templateTable(templates ...api.Template) table {
	t := table{{"NAME", "STATE", "VERSION", "FROM", "AGE"}}
	for _, template := range templates {
		state := string(template.State)
		if build := template.LatestBuild; build != nil && build.State != template.State {
			state += fmt.Sprintf(" (version %d %s)", build.Version, build.State)
		}
		t.row(template.Name, state, cmp.Or(formatCount(template.Version), "-"), templateSource(template),
			formatAge(time.Since(template.CreatedAt)))
	}
	return t
}

func templateSource(t api.Template) string {
	switch {
	case t.Builtin:
		return "built in"
	case t.FromTemplate != "":
		return "template " + t.FromTemplate
	case t.FromImage != "":
		return "image " + t.FromImage
	default:
		return "archive " + t.FromArchive
	}
}

func templateDetails(template api.Template) table {
	var t table
	t.field("Name", template.Name)
	t.field("ID", template.ID)
	t.field("State", string(template.State))
	t.field("Version", formatCount(template.Version))
	if build := template.LatestBuild; build != nil {
		t.field("Latest build", fmt.Sprintf("version %d, %s, started %s", build.Version, build.State, formatTime(build.StartedAt)))
		t.field("Status", strings.Split(build.StatusMessage, "\n")...)
	}
	t.field("From", templateSource(template))
	t.field("Archive SHA-256", template.ArchiveSHA256)
	t.field("Steps", formatSteps(template.Steps)...)
	t.field("Egress policies", template.EgressPolicies...)
	t.field("Persistent paths", template.PersistentPaths...)
	t.size(template.Size)
	t.field("Created", formatTime(template.CreatedAt))
	t.field("Updated", formatTime(template.UpdatedAt))
	return t
}

func formatSteps(steps []api.Step) []string {
	var lines []string
	for _, step := range steps {
		switch {
		case step.Run != "":
			lines = append(lines, "run "+step.Run)
		case step.Workdir != "":
			lines = append(lines, "workdir "+step.Workdir)
		case step.User != "":
			lines = append(lines, "user "+step.User)
		default:
			lines = append(lines, "env "+strings.Join(formatPairs(step.Env), " "))
		}
	}
	return lines
}
