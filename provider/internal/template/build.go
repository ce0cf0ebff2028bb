package template

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

const (
	// cancelTimeout bounds a cancellation, for which the user who interrupted Terraform waits.
	cancelTimeout = 20 * time.Second
	// logGrace is how long the end of a build's log may lag behind its outcome.
	logGrace = 2 * time.Second
)

func building(t *api.Template) bool {
	return t.LatestBuild != nil && t.LatestBuild.State == api.BuildBuilding
}

// awaitBuild completes the plan however the wait ends, so the ID is never lost.
func awaitBuild(ctx context.Context, op *lifecycle.Operation, plan *model, started *api.Template) error {
	if building(started) {
		defer streamLog(ctx, op.Client, started)()
	}
	t, err := op.Client.WaitTemplate(ctx, started.ID, lifecycle.Progress(ctx))
	switch {
	case err != nil && ctx.Err() != nil && building(started):
		t, err = cancelBuild(ctx, op.Client, started, err)
	case err != nil && t != nil && t.LatestBuild != nil && t.LatestBuild.State == api.BuildFailed:
		err = fmt.Errorf("%w\n\nFor the rest of its output:\n\n  ingle template logs %s%s", err, t.Name, inForce(t))
	case err == nil && building(started) && t.Version > started.LatestBuild.Version && !sameBuild(t.TemplateSpec, plan.toAPI()):
		// Dependents must not move to a version that this configuration does not describe.
		err = fmt.Errorf("someone else's update superseded build %d, and made version %d; plan again", started.LatestBuild.Version, t.Version)
	}
	t = cmp.Or(t, started)
	plan.fill(t)
	rememberBuild(ctx, op, t)
	return err
}

func inForce(t *api.Template) string {
	if t.Version == 0 {
		return "\n\nThe template has no version, and the next apply builds again."
	}
	return fmt.Sprintf("\n\nVersion %d stays in force, and the next apply builds again.", t.Version)
}

// cancelBuild ends the build of an apply that was interrupted or ran out of
// time. Left to run, it would become the version that new sandboxes get with no
// apply to record that. It returns no error if the build has succeeded meanwhile.
func cancelBuild(ended context.Context, c *client.Client, started *api.Template, cause error) (*api.Template, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ended), cancelTimeout)
	defer cancel()
	own := started.LatestBuild.Version
	t, err := c.GetTemplate(ctx, started.ID)
	if err == nil && building(t) && t.LatestBuild.Version == own {
		t, err = c.CancelBuild(ctx, t.ID)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; the build could not be cancelled (%v), and the next apply waits for it", cause, err.Error())
	case t.Version == own:
		return t, nil
	case building(t): // someone else's
		return t, cause
	}
	why := "the apply was interrupted"
	if errors.Is(ended.Err(), context.DeadlineExceeded) {
		why = "the apply gave up at the limit that timeouts sets"
	}
	return t, &api.Error{Code: api.CodeConflict, Field: "version", Message: fmt.Sprintf("%s, so build %d was cancelled.%s", why, own, inForce(t))}
}

// streamLog copies a running build's output to Terraform's log, until the
// function that it returns is called.
func streamLog(ctx context.Context, c *client.Client, t *api.Template) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ctx = tflog.SetField(tflog.SetField(ctx, "template", t.Name), "build", t.LatestBuild.Version)
	done := make(chan struct{})
	go func() {
		defer close(done)
		log, err := c.FollowBuildLog(ctx, t.ID, t.LatestBuild.Version)
		if err != nil {
			tflog.Warn(ctx, "follow the build's log", map[string]any{"error": err.Error()})
			return
		}
		defer log.Close()
		for lines := bufio.NewReader(log); ; {
			line, _, err := lines.ReadLine() // a long one comes in parts
			if err != nil {
				return
			}
			tflog.Info(ctx, "build: "+strings.Map(printable, string(line)))
		}
	}()
	return func() {
		defer cancel()
		defer time.AfterFunc(logGrace, cancel).Stop()
		<-done
	}
}

// printable keeps a guest's output from steering the terminal that shows the log.
func printable(r rune) rune {
	if r != '\t' && unicode.IsControl(r) {
		return unicode.ReplacementChar
	}
	return r
}
