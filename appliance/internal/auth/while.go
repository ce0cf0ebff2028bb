package auth

import (
	"context"
	"errors"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// recheckEvery is how long a connection can outlive the credential that opened it.
const recheckEvery = 2 * time.Second

// While returns a context that ends once check refuses with an *api.Error, which
// is then its cause. Any other error is the appliance's own, and ends nothing.
func While(ctx context.Context, check func(context.Context) error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(recheckEvery, func() {
		for tick := time.Tick(recheckEvery); ctx.Err() == nil; {
			if refusal, ok := errors.AsType[*api.Error](check(ctx)); ok {
				cancel(refusal)
			}
			select {
			case <-tick:
			case <-ctx.Done():
			}
		}
	})
	return ctx, func() { timer.Stop(); cancel(nil) }
}
