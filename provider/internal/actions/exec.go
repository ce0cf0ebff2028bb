package actions

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
)

// cleanupTimeout bounds the removal of a command, which also happens when the
// user has interrupted Terraform and is waiting for it to stop.
const cleanupTimeout = 20 * time.Second

type execModel struct {
	common
	Command    types.String      `tfsdk:"command"`
	Args       []string          `tfsdk:"args"`
	Env        map[string]string `tfsdk:"env"`
	WorkingDir types.String      `tfsdk:"working_dir"`
	User       types.String      `tfsdk:"user"`
}

func newExec() action.Action {
	return &onSandbox[execModel]{
		typeName: "ingle_exec", verb: "run the command in", timeout: 30 * time.Minute, invoke: exec,
		description: "Runs a command in a sandbox, waking it if it must, and shows the output. It fails unless the command exits with 0.",
		attributes: map[string]schema.Attribute{
			"command": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "A script for `/bin/sh -c`. Set this or `args`.",
				Validators:          append(check.NotEmpty(), stringvalidator.ExactlyOneOf(path.MatchRoot("args")), plainScript{"must have Unix line endings"}),
			},
			"args": schema.ListAttribute{
				Optional: true, ElementType: types.StringType,
				MarkdownDescription: "A program and its arguments, which no shell touches. Set this or `command`.",
				Validators:          []validator.List{listvalidator.SizeAtLeast(1), listvalidator.NoNullValues()},
			},
			"env": schema.MapAttribute{
				Optional: true, ElementType: types.StringType,
				MarkdownDescription: "Adds to the sandbox's environment, and wins over it. A saved plan holds these values.",
				Validators:          check.Env(),
			},
			"working_dir": schema.StringAttribute{Optional: true, MarkdownDescription: "Defaults to the template's.", Validators: check.NotEmpty()},
			"user":        schema.StringAttribute{Optional: true, MarkdownDescription: "Defaults to the template's.", Validators: check.NotEmpty()},
		},
	}
}

// exec detaches the command under an ID of its own. A start that is sent again
// then finds it running, and a lost connection neither kills it nor loses output.
func exec(ctx context.Context, in invocation, m execModel) error {
	deadline, _ := ctx.Deadline()
	req := api.DetachRequest{ID: "terraform-" + strings.ToLower(rand.Text()[:12])}
	req.Command = api.Command{
		Command: m.Command.ValueString(), Args: m.Args, Env: m.Env, WorkingDir: m.WorkingDir.ValueString(), User: m.User.ValueString(),
		// The guest ends the command even if Terraform is killed.
		TimeoutSeconds: min(int((time.Until(deadline)+cleanupTimeout)/time.Second), api.MaxTimeoutSeconds),
	}
	if err := req.Check(); err != nil {
		return err
	}

	out := newOutput(in.progress)
	var exit api.Exit
	_, err := in.client.DetachCommand(ctx, in.sandbox.ID, req)
	if e, refused := errors.AsType[*api.Error](err); refused && e.Code.Status() < 500 {
		return err
	} else if err == nil {
		exit, err = in.client.FollowCommand(ctx, in.sandbox.ID, req.ID, 0, out.add)
	}
	out.flush()
	leftover := forget(ctx, in, req.ID)
	if leftover != nil {
		tflog.Warn(ctx, "remove command "+req.ID, map[string]any{"error": leftover.Error()})
	}
	switch {
	case err != nil && leftover != nil:
		return fmt.Errorf("%w; the command may still be in the sandbox, as %s (%w)%s", err, req.ID, leftover, out.tail())
	case err != nil:
		return fmt.Errorf("%w; the command is not running any more%s", err, out.tail())
	case exit.ExitCode != 0:
		return fmt.Errorf("the command exited with code %d%s", exit.ExitCode, out.tail())
	}
	return nil
}

// forget kills a command if it runs and frees its output, unless that would undo a pause.
func forget(ctx context.Context, in invocation, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	sandbox, err := in.client.GetSandbox(ctx, in.sandbox.ID)
	if err != nil {
		return err
	}
	if sandbox.State != api.SandboxRunning {
		return fmt.Errorf("the sandbox is %s", sandbox.State)
	}
	if err := in.client.DeleteCommand(ctx, sandbox.ID, id); !api.HasCode(err, api.CodeCommandNotFound) {
		return err
	}
	return nil
}

// plainScript names what an editor on Windows leaves, which a shell would take for part of a word.
type plainScript struct{ check.Must }

func (plainScript) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	switch script := req.ConfigValue.ValueString(); {
	case strings.HasPrefix(script, "\ufeff"):
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid Attribute Value", "command starts with a byte order mark. Save its file without one.")
	case strings.Contains(script, "\r\n"):
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid Attribute Value",
			`command has Windows line endings (CRLF). Save its file with LF, or use replace(..., "\r\n", "\n").`)
	}
}
