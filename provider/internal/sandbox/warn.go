package sandbox

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
)

const restarts = "That ends the guest's processes: a running sandbox boots again at once, and a paused one loses its saved memory."

// warn says what an update in place does besides what the plan shows. No summary
// names the sandbox, because Terraform folds warnings whose summaries are equal.
func (c *change) warn(ctx context.Context, diags *diag.Diagnostics) {
	moves, resizes := c.changes(ctx, "template_version"), c.changes(ctx, sizeArguments...)
	if moves != never {
		c.warnOfMove(moves, diags)
	}
	if resizes > moves {
		diags.AddWarning(fmt.Sprintf("A sandbox %s restart", resizes), fmt.Sprintf(
			"Sandbox %s %s get a new vcpu, memory_mib or disk_mib. %s The disk and its files are kept.", c.state.Name, resizes, restarts))
	}
	ends := c.changes(ctx, "start_cmd")
	if ends > max(moves, resizes) && !c.state.StartCmd.IsNull() && !c.state.is(api.SandboxStopped) {
		diags.AddAttributeWarning(path.Root("start_cmd"), fmt.Sprintf("A start command's process %s be ended", ends), fmt.Sprintf(
			"When the start_cmd of sandbox %s changes, the old command's process is ended and any new one is started. "+
				"The guest's other processes are kept.", c.state.Name))
	}
	if script := c.text("setup_script"); !script.IsNull() && c.changes(ctx, "setup_script") == will && c.runsSetup() == never {
		diags.AddAttributeWarning(path.Root("setup_script"), "An edited setup script will not run", fmt.Sprintf(
			"Sandbox %s has been set up, so the new script is stored and nothing changes in the guest. "+
				"To run it, change setup_version too.", c.state.Name))
	}
	if places := c.placesFiles(ctx); places != never {
		diags.AddAttributeWarning(path.Root("files"), fmt.Sprintf("Files in a sandbox %s be overwritten", places), fmt.Sprintf(
			"Each new or changed entry of files is placed whole in sandbox %s, over any edits that were made there.", c.state.Name))
	}
	if labels, _ := c.planned["host_labels"].(types.Map); labels.IsUnknown() || len(labels.Elements()) > 0 && c.changes(ctx, "host_labels") != never {
		diags.AddAttributeWarning(path.Root("host_labels"), "A sandbox may go to another host", fmt.Sprintf(
			"If its host lacks the new labels, sandbox %s goes to one that has them, after the apply. "+
				"Its processes and files are kept, and its connections and attached commands are cut.", c.state.Name))
	}
	c.warnOfPreparation(max(moves, resizes, c.changes(ctx, "setup_script", "setup_version")), diags)
	c.warnOfWake(ctx, diags)
}

func (c *change) warnOfMove(moves odds, diags *diag.Diagnostics) {
	to := "a version that is not known until apply, unless that is the same"
	if moves == will {
		to = "version " + c.number("template_version").String()
	}
	detail := fmt.Sprintf("Sandbox %s moves from version %s of its template to %s. %s It keeps the files under %s, and discards all others.",
		c.state.Name, c.state.TemplateVersion, to, restarts, strings.Trim(c.state.PersistentPaths.String(), "[]"))
	if len(c.state.Files) > 0 {
		detail += " The entries of files that lie elsewhere are placed again."
	}
	if !c.text("setup_script").IsNull() && c.runsSetup() != will {
		detail += " A move does not run setup_script: to install again what it put elsewhere, change setup_version too."
	}
	diags.AddAttributeWarning(path.Root("template_version"),
		fmt.Sprintf("A sandbox %s restart and lose the files outside its persistent paths", moves), detail)
}

// warnOfPreparation explains an update that may show no argument changing.
func (c *change) warnOfPreparation(endsSetup odds, diags *diag.Diagnostics) {
	switch p := c.state.progress(); p.State {
	case api.PreparationFailed:
		diags.AddWarning("A failed preparation will be retried", fmt.Sprintf(
			"The preparation of sandbox %s failed at %s. This plan takes it up again in place, on the same disk.", c.state.Name, p.Step))
	case api.PreparationRunning:
		if p.Step == api.StepSetupScript && endsSetup != never {
			diags.AddWarning(fmt.Sprintf("A running setup script %s be ended", endsSetup), fmt.Sprintf(
				"The setup script of sandbox %s is still running. A restart, or a change of setup_script or setup_version, ends it part way.", c.state.Name))
			return
		}
		diags.AddWarning("A preparation is still running", fmt.Sprintf("Sandbox %s is still being prepared, and the apply waits for that.", c.state.Name))
	}
}

func (c *change) warnOfWake(ctx context.Context, diags *diag.Diagnostics) {
	desired := c.text("desired_state")
	asked := c.changes(ctx, "desired_state") == will && desired.ValueString() == string(api.SandboxRunning)
	if asked || !c.state.is(api.SandboxPaused) && !c.state.is(api.SandboxStopped) {
		return
	}
	var wakes odds
	var causes []string
	add := func(o odds, cause string) {
		if o != never {
			wakes, causes = max(wakes, o), append(causes, cause)
		}
	}
	add(c.placesFiles(ctx), "place files")
	add(c.runsSetup(), "run setup_script")
	add(c.changes(ctx, "start_cmd"), "apply start_cmd")
	if !c.text("ready_cmd").IsNull() {
		add(c.changes(ctx, "ready_cmd"), "run ready_cmd")
	}
	if c.state.progress().State == api.PreparationFailed {
		add(will, "retry its preparation")
	}
	if wakes == never {
		return
	}
	after := "is paused again afterwards"
	if !desired.IsNull() {
		after = "is then brought to its desired_state"
	}
	diags.AddWarning(fmt.Sprintf("A sandbox %s be woken", wakes), fmt.Sprintf(
		"Sandbox %s is %s. It %s be woken to %s, and %s.", c.state.Name, c.state.State.ValueString(), wakes, strings.Join(causes, " and "), after))
}

// runsSetup says whether the apply runs the setup script.
func (c *change) runsSetup() odds {
	script, version := c.text("setup_script"), c.number("setup_version")
	done := c.state.progress().SetupVersion
	switch {
	case script.IsNull(), done != nil && !version.IsUnknown() && int64(*done) == version.ValueInt64():
		return never
	case script.IsUnknown(), done != nil && version.IsUnknown():
		return may
	}
	return will
}

// placesFiles says whether the apply places a file. A source's path and its
// exclude patterns are only labels of the content.
func (c *change) placesFiles(ctx context.Context) (o odds) {
	prior, _ := c.prior["files"].(types.Map)
	planned, _ := c.planned["files"].(types.Map)
	if planned.IsUnknown() {
		return may
	}
	placed := prior.Elements()
	for key, value := range planned.Elements() {
		was, exists := placed[key].(types.Object)
		entry, _ := value.(types.Object)
		switch {
		case !exists:
			return will
		case entry.IsUnknown():
			o = max(o, may)
			continue
		}
		before, after := was.Attributes(), entry.Attributes()
		for _, name := range []string{"content", "content_base64", "sha256", "directory", "mode", "owner"} {
			o = max(o, differ(ctx, before[name], after[name]))
		}
	}
	return o
}
