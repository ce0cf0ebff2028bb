package auth

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestAnOutageEndsACallOnlyAtItsExpiry(t *testing.T) {
	fails := func(context.Context) (time.Time, error) { return time.Time{}, errors.New("no database") }
	hangs := func(ctx context.Context) (time.Time, error) { <-ctx.Done(); return time.Time{}, ctx.Err() }
	extended := false
	for name, tc := range map[string]struct {
		expiry, lasts time.Duration
		check         Check
		cause         string
	}{
		"no expiry": {0, time.Hour, fails, "deadline"},
		"failing":   {time.Minute, time.Minute, fails, "expired at"},
		"hanging":   {time.Minute, time.Minute, hangs, "expired at"},
		"extended before the outage": {time.Minute, 10 * time.Minute, func(ctx context.Context) (time.Time, error) {
			if extended {
				return fails(ctx)
			}
			extended = true
			return time.Now().Add(10*time.Minute - recheckEvery), nil
		}, "expired at"},
		"refused": {time.Minute, recheckEvery, func(context.Context) (time.Time, error) {
			return time.Time{}, api.Errorf(api.CodeUnavailable, "moved")
		}, "moved"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, expiry := time.Now(), time.Time{}
			if tc.expiry > 0 {
				expiry = start.Add(tc.expiry)
			}
			outer, stop := context.WithTimeout(t.Context(), time.Hour)
			defer stop()
			ctx, cancel := While(outer, expiry, tc.check)
			defer cancel()
			<-ctx.Done()
			if lasted, cause := time.Since(start), context.Cause(ctx); lasted != tc.lasts || !strings.Contains(cause.Error(), tc.cause) {
				t.Errorf("%s: it ended after %v: %v", name, lasted, cause)
			}
		})
	}
}
