package connection

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const defaultCallTimeout = 5 * time.Minute

// Call is a use of the appliance by something that keeps no state: a data
// source, a list, an ephemeral resource or an action.
type Call struct {
	// Summary heads the diagnostic if the call fails.
	Summary string
	// Timeout is the configuration's timeouts.invoke, for an action.
	Timeout time.Duration
	// Applying is true if the call never happens in a plan, and so can wait for a host.
	Applying bool
}

// Do runs work with a client in the provider's team and the installation's ID,
// and turns an error into a diagnostic.
func (c *Connection) Do(ctx context.Context, call Call, diags *diag.Diagnostics, work func(context.Context, *client.Client, string) error) {
	if call.Applying || c.config.ReadsWait {
		if err := c.AwaitBoot(ctx); err != nil {
			diags.AddError(call.Summary, Explain(err))
			return
		}
	}
	limit := cmp.Or(call.Timeout, defaultCallTimeout)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	appliance, installation, err := c.Open(ctx, diags)
	if err == nil {
		err = work(ctx, appliance.InTeam(c.Team()), installation)
	}
	switch {
	case err == nil:
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && call.Timeout != 0:
		diags.AddError(call.Summary, fmt.Sprintf("gave up after %s; timeouts.invoke allows more time: %s", limit, err))
	case mayBeBooting(err):
		diags.AddError(call.Summary, err.Error()+"\n\nIf this apply creates the host, set reads_wait_for_boot = terraform.applying on the provider.")
	default:
		diags.AddError(call.Summary, Explain(err))
	}
}

// Explain returns an error's text, and which of the provider's arguments to
// check if one may be at fault.
func Explain(err error) string {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return err.Error() + "\n\nThe provider's ca_file or ca_cert does the same."
	}
	if api.HasCode(err, api.CodeUnauthorized) {
		return fmt.Sprintf("%s\n\nCheck the provider's api_key or oidc_trust, or %s or %s.", err, client.EnvAPIKey, client.EnvOIDCTrust)
	}
	return err.Error()
}
