package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/connection"
)

// installationKey is where private state keeps the ID of the installation
// that a resource was created or imported on.
const installationKey = "installation_id"

// Operation is one request from Terraform about one resource.
type Operation struct {
	// Client acts in the resource's team.
	Client *client.Client
	// Config is the only place that holds write-only values. Create and Update have it.
	Config      tfsdk.Config
	Private     Private
	Diagnostics *diag.Diagnostics

	kind       Kind
	schema     func(context.Context) schema.Schema
	verb       verb
	object     Common
	connection *connection.Connection
	identity   *tfsdk.ResourceIdentity // may be nil
	home       string                  // the resource's installation, or empty if that is not recorded

	member       *InTeam     // nil unless the configuration can name a team
	team, viewer string      // as under teamKey and viewerKey
	caller       *api.Caller // who the provider is in the team
	teamDeleted  bool
}

// run calls work within the operation's timeout, once it is clear that the
// resource's own installation and team are the ones that answer.
func (op *Operation) run(ctx context.Context, work func(context.Context) error) error {
	op.home, op.team = op.recallHome(ctx), op.recallTeam(ctx)
	op.viewer = Recall[string](ctx, op.Private, viewerKey, op.Diagnostics)
	if op.verb == creating || op.verb == updating || op.verb == deleting {
		if err := op.connection.AwaitBoot(ctx); err != nil {
			return err
		}
	}
	setting, limit := op.timeout(ctx)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	answering, err := op.open(ctx)
	if err == nil {
		err = work(ctx)
	}
	// IDs are random, so an installation or a team that has the object is its own.
	// A plan's question may be about other objects, and proves nothing.
	if err == nil && op.verb != planning {
		op.settle(ctx, answering)
		op.settleTeam(ctx)
	}
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("gave up after %s, though the appliance may carry on; timeouts.%s allows more time: %w", limit, setting, err)
	default:
		return fmt.Errorf("interrupted, though the appliance may carry on: %w", err)
	}
}

// timeout returns which of the timeouts applies, and its value.
func (op *Operation) timeout(ctx context.Context) (verb, time.Duration) {
	setting, get := op.verb, op.object.Timeouts.Read
	switch op.verb {
	case creating:
		get = op.object.Timeouts.Create
	case updating:
		get = op.object.Timeouts.Update
	case deleting:
		get = op.object.Timeouts.Delete
	default:
		setting = reading
	}
	limit, diags := get(ctx, op.kind.defaultTimeout(setting))
	op.Diagnostics.Append(diags...)
	return setting, limit
}

// open returns the installation that answers, unless the resource is another's.
func (op *Operation) open(ctx context.Context) (string, error) {
	c, answering, err := op.connection.Open(ctx, op.Diagnostics)
	if err != nil {
		return "", err
	}
	if op.verb == creating || op.verb == importing && op.home == "" {
		op.settle(ctx, answering)
	}
	// Every installation has a singleton, so finding one would prove nothing.
	if unproven := op.home == "" && op.kind.SingletonID == ""; answering != op.home && !unproven {
		return "", strangerError{answering}
	}
	if err := op.enter(ctx); err != nil {
		return "", err
	}
	if op.verb == creating || op.verb == importing {
		op.settleTeam(ctx)
	}
	// By ID, so that a rename in mid-run cannot make everything look deleted.
	op.Client = c.InTeam(op.caller.TeamID)
	return answering, nil
}

// recallHome falls back on the identity, which outlasts a tool that rewrites
// the state and drops its private part.
func (op *Operation) recallHome(ctx context.Context) string {
	if home := Recall[string](ctx, op.Private, installationKey, op.Diagnostics); home != "" {
		return home
	}
	return op.recordedIdentity(ctx).installation.ValueString()
}

// settle ties the resource to an installation.
func (op *Operation) settle(ctx context.Context, installation string) {
	op.home = installation
	Remember(ctx, op.Private, installationKey, installation, op.Diagnostics)
}

// gone reports whether err is the resource's own installation saying that the
// object does not exist, to a caller who would see it. The installation is checked
// again here because what stands behind an endpoint can change between requests.
func (op *Operation) gone(err error) bool {
	e, ok := errors.AsType[*api.Error](err)
	return ok && e.Code == api.CodeNotFound && op.home != "" && e.InstallationID == op.home && op.blindSpot() == ""
}

// Progress returns a function that logs the status messages of a wait.
func Progress(ctx context.Context) func(string) {
	return func(message string) { tflog.Info(ctx, message) }
}
