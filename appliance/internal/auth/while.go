package auth

import (
	"context"
	"errors"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// recheckEvery is how long a connection can outlive the credential that opened it.
const recheckEvery = 2 * time.Second

// Check refuses a credential with an *api.Error, or returns when it expires, which is zero for never.
type Check func(context.Context) (expiry time.Time, _ error)

// While returns a context that ends once check refuses, with the refusal as its
// cause. A check that fails for the appliance's own reasons, such as a database
// that does not answer, ends it only after the last expiry that was known.
func While(ctx context.Context, expiry time.Time, check Check) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(recheckEvery, func() {
		for tick := time.Tick(recheckEvery); ctx.Err() == nil; {
			next, err := checkBy(ctx, expiry, check)
			refusal, refused := errors.AsType[*api.Error](err)
			switch {
			case err == nil:
				expiry = next
			case refused:
				cancel(refusal)
			case !expiry.IsZero() && !time.Now().Before(expiry):
				cancel(refuse("the credential expired at %s; get a new one", expiry.Format(time.RFC3339)))
			}
			select {
			case <-tick:
			case <-ctx.Done():
			}
		}
	})
	return ctx, func() { timer.Stop(); cancel(nil) }
}

// checkBy ends a check that hangs at the expiry, but not before the next is due.
func checkBy(ctx context.Context, expiry time.Time, check Check) (time.Time, error) {
	if !expiry.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(expiry), recheckEvery))
		defer cancel()
	}
	return check(ctx)
}
