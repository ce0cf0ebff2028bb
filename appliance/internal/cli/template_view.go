package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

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

// templateList adds the descriptions, which tell the built-in templates apart.
func templateList(templates ...api.Template) table {
	t := templateTable(templates...)
	t[0] = append(t[0], "DESCRIPTION")
	for i, template := range templates {
		t[i+1] = append(t[i+1], template.Description)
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
	t.field("Description", template.Description)
	t.field("State", string(template.State))
	t.field("Version", formatCount(template.Version))
	t.field("Versions kept", formatVersions(template.Versions))
	if build := template.LatestBuild; build != nil {
		t.field("Latest build", fmt.Sprintf("version %d, %s, started %s", build.Version, build.State, formatTime(build.StartedAt)))
		t.field("Cached steps", formatCount(build.CachedSteps))
		t.field("Status", splitLines(build.StatusMessage)...)
	}
	t.storage(template.Storage)
	t.field("From", templateSource(template))
	t.field("Archive SHA-256", template.ArchiveSHA256)
	if template.RegistryAuth != nil {
		t.field("Registry user", template.RegistryAuth.Username)
	}
	t.field("Steps", formatSteps(template.Steps)...)
	t.field("Egress policies", template.EgressPolicies...)
	if template.Egress != nil {
		t.rules(*template.Egress)
	}
	t.field("Secrets", formatPairs(template.Secrets)...)
	t.field("Triggers", formatPairs(template.Triggers)...)
	if template.WarmPool > 0 {
		t.field("Warm pool", fmt.Sprintf("%d of %d ready", template.WarmReady, template.WarmPool))
	}
	t.field("Created", formatTime(template.CreatedAt))
	t.field("Updated", formatTime(template.UpdatedAt))
	t.defaults(template.Defaults)
	return t
}

// defaults adds what a template gives its sandboxes.
func (t *table) defaults(d api.TemplateDefaults) {
	var rows table
	rows.size(d.Size)
	rows.field("User", d.User)
	rows.field("Working directory", d.WorkingDir)
	rows.field("Env", formatPairs(d.Env)...)
	rows.field("Persistent paths", d.PersistentPaths...)
	rows.startup(d.Startup)
	rows.field("Agent command", d.AgentCmd)
	if len(rows) > 0 {
		t.row("Sandboxes get:", "")
	}
	for _, row := range rows {
		t.row("  "+row[0], row[1])
	}
}

func formatVersions(versions []int) string {
	words := make([]string, len(versions))
	for i, version := range versions {
		words[i] = strconv.Itoa(version)
	}
	return strings.Join(words, ", ")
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
		case step.Copy != nil:
			lines = append(lines, "copy "+formatFile(step.Copy.Destination, step.Copy.File))
		default:
			lines = append(lines, "env "+strings.Join(formatPairs(step.Env), " "))
		}
	}
	return lines
}
