package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
)

const workspaceHelp = "The appliance prepares a sandbox in this order: it places each --file, runs the setup\n" +
	"script, starts --start-cmd, waits for --ready-cmd, and brings it to --desired-state."

// workspaceFlags collects a Workspace, or a change to one.
type workspaceFlags struct {
	// set lacks its files and its script until loadWorkspace has run.
	set        api.Workspace
	files      []*api.Copy
	scriptFile string

	unsetFiles, unset []string
}

func (w *workspaceFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(flagFunc(w.addFile), "file", "place a local file or directory at an absolute path, as `PATH=LOCAL` (repeatable)")
	addSourceOptions(cmd, "file", &w.files)
	flags.Var(refFlag(&w.scriptFile), "setup-script-file", "run the script in `FILE` once, with the sandbox's secrets and egress; - is standard input")
	flags.Var(limitFlag(&w.set.SetupVersion), "setup-version", "a number `N`, whose change runs the setup script again")
	flags.Var(secondsFlag(&w.set.SetupTimeoutSeconds), "setup-timeout",
		"give the setup script `DURATION`; 0 for the default, "+formatSetting(api.DefaultSetupSeconds))
	addStartupFlags(cmd, &w.set.Startup, "run `COMMAND` in the background, after the setup and after each boot")
	flags.Var(choiceFlag((*string)(&w.set.DesiredState), string(api.SandboxRunning), string(api.SandboxPaused)),
		"desired-state", "leave it in `STATE` running or paused once it is prepared")
}

func addStartupFlags(cmd *cobra.Command, startup *api.Startup, startUsage string) {
	flags := cmd.Flags()
	flags.Var(refFlag(&startup.StartCmd), "start-cmd", startUsage)
	flags.Var(refFlag(&startup.ReadyCmd), "ready-cmd", "wait until `COMMAND` exits with 0")
	flags.Var(secondsFlag(&startup.ReadyTimeoutSeconds), "ready-timeout",
		"repeat the ready command for up to `DURATION`; 0 for the default, "+formatSetting(api.DefaultReadySeconds))
}

func (w *workspaceFlags) addUnsetFlags(cmd *cobra.Command) {
	cmd.Flags().Var(listFlag(&w.unsetFiles), "unset-file", "remove the entry for `PATH`, and leave the file in the sandbox (repeatable)")
	addFieldsFlag(cmd, &w.unset, api.StepSetupScript, api.StepStartCmd, api.StepReadyCmd, api.StepDesiredState)
}

func (w *workspaceFlags) addFile(text string) error {
	entry, err := parseCopy(text)
	switch {
	case err != nil:
		return err
	case !strings.HasPrefix(entry.Destination, "/"):
		return errors.New("write it as PATH=LOCAL, with an absolute path in the sandbox first")
	case slices.ContainsFunc(w.files, func(other *api.Copy) bool { return other.Destination == entry.Destination }):
		return errors.New("another --file has that path")
	}
	w.files = append(w.files, entry)
	return nil
}

// loadWorkspace reads the script and uploads the files that the flags name.
func (a *app) loadWorkspace(ctx context.Context, w *workspaceFlags) (err error) {
	if w.scriptFile != "" {
		if w.set.SetupScript, err = a.readScript(ctx, w.scriptFile); err != nil {
			return fmt.Errorf("read the setup script: %w", err)
		}
	}
	if err := a.uploadSources(ctx, w.files); err != nil {
		return err
	}
	w.set.Files = map[string]api.File{}
	for _, entry := range w.files {
		w.set.Files[entry.Destination] = entry.File
	}
	return nil
}

// readScript returns a script as it is. The appliance judges its line endings.
func (a *app) readScript(ctx context.Context, file string) (string, error) {
	input := a.stdin
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return "", err
		}
		defer f.Close()
		input = f
	}
	raw, err := io.ReadAll(io.LimitReader(interruptible(ctx, input), api.MaxCommandBytes+1))
	switch script := string(raw); {
	case err != nil:
		return "", err
	case script == "":
		return "", errors.New("it is empty")
	case len(script) > api.MaxCommandBytes:
		return "", fmt.Errorf("it is over %s; place it with --file, and run it from a short script", formatBytes(api.MaxCommandBytes))
	case strings.HasPrefix(script, "\xff\xfe"), strings.HasPrefix(script, "\xfe\xff"):
		return "", errors.New("it starts with the byte-order mark of UTF-16; save it as UTF-8")
	case !utf8.ValidString(script):
		return "", errNotUTF8
	default:
		return script, nil
	}
}

// addChanges puts in an update what the flags change of current, and reports whether that is anything.
func (w *workspaceFlags) addChanges(update *api.SandboxUpdate, cmd *cobra.Command, current api.Workspace) (changed bool, err error) {
	before := *update
	update.SetupScript = setOrUnset(w.set.SetupScript, api.StepSetupScript, w.unset)
	update.SetupVersion = ifGiven(cmd, "setup-version", w.set.SetupVersion)
	update.SetupTimeoutSeconds = ifGiven(cmd, "setup-timeout", w.set.SetupTimeoutSeconds)
	update.StartCmd = setOrUnset(w.set.StartCmd, api.StepStartCmd, w.unset)
	update.ReadyCmd = setOrUnset(w.set.ReadyCmd, api.StepReadyCmd, w.unset)
	update.ReadyTimeoutSeconds = ifGiven(cmd, "ready-timeout", w.set.ReadyTimeoutSeconds)
	update.DesiredState = setOrUnset(w.set.DesiredState, api.StepDesiredState, w.unset)
	update.Files, err = editMap("sandbox has no entry for the file", current.Files, w.set.Files, w.unsetFiles)
	return *update != before, err
}

// setOrUnset returns the new value of a field, or nil if it stays as it is.
func setOrUnset[T comparable](value T, field string, unset []string) *T {
	if slices.Contains(unset, field) {
		return &value
	}
	return ifSet(value)
}
