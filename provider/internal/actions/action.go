// Package actions is the actions: ingle_exec, ingle_restart and ingle_snapshot.
package actions

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/action/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/connection"
)

// All returns every action.
func All() []func() action.Action { return []func() action.Action{newExec, newRestart, newSnapshot} }

// common holds the arguments that every action has.
type common struct {
	Sandbox  types.String   `tfsdk:"sandbox"`
	Timeouts timeouts.Value `tfsdk:"timeouts"`
}

func (c common) arguments() common { return c }

// invocation is one run of an action.
type invocation struct {
	client   *client.Client
	sandbox  *api.Sandbox
	progress func(string)
}

// onSandbox is an action on one sandbox, whose arguments decode into M.
type onSandbox[M interface{ arguments() common }] struct {
	typeName, description string
	// verb goes before the sandbox in a sentence.
	verb       string
	attributes map[string]schema.Attribute
	timeout    time.Duration
	invoke     func(context.Context, invocation, M) error

	connection *connection.Connection
}

var _ action.ActionWithConfigure = (*onSandbox[common])(nil)

func (a *onSandbox[M]) Metadata(_ context.Context, _ action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = a.typeName
}

func (a *onSandbox[M]) Schema(ctx context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	attributes := map[string]schema.Attribute{
		"sandbox": schema.StringAttribute{Required: true, MarkdownDescription: "The sandbox's name or ID.", Validators: check.NotEmpty()},
		"timeouts": timeouts.AttributesWithOpts(ctx, timeouts.Opts{
			InvokeDescription: fmt.Sprintf("How long it may take, such as `90s` or `1h30m`. Defaults to `%.0fm`.", a.timeout.Minutes()),
		}),
	}
	maps.Copy(attributes, a.attributes)
	resp.Schema = schema.Schema{MarkdownDescription: a.description, Attributes: attributes}
}

func (a *onSandbox[M]) Configure(_ context.Context, req action.ConfigureRequest, _ *action.ConfigureResponse) {
	a.connection, _ = req.ProviderData.(*connection.Connection)
}

// Invoke looks the sandbox up once, so that a rename cannot turn it to another midway.
func (a *onSandbox[M]) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	var m M
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	args := m.arguments()
	limit, diags := args.Timeouts.Invoke(ctx, a.timeout)
	if resp.Diagnostics.Append(diags...); limit <= 0 {
		resp.Diagnostics.AddAttributeError(path.Root("timeouts"), "Invalid Attribute Value", "timeouts.invoke must be above zero.")
		return
	}
	call := connection.Call{Summary: fmt.Sprintf("Cannot %s sandbox %s", a.verb, args.Sandbox), Timeout: limit, Applying: true}
	a.connection.Do(ctx, call, &resp.Diagnostics, func(ctx context.Context, c *client.Client, _ string) error {
		sandbox, err := c.GetSandbox(ctx, args.Sandbox.ValueString())
		if err != nil {
			return err
		}
		progress := func(message string) { resp.SendProgress(action.InvokeProgressEvent{Message: message}) }
		return a.invoke(ctx, invocation{c, sandbox, progress}, m)
	})
}
