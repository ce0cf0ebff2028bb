// Package inflight lets a handler say that a shutdown need not wait for its request.
package inflight

import "context"

type releaseKey struct{}

// With returns a request's context, whose Release calls release.
func With(ctx context.Context, release func()) context.Context {
	return context.WithValue(ctx, releaseKey{}, release)
}

// Release is for a request that turns out to last for as long as its caller likes.
func Release(ctx context.Context) {
	if release, ok := ctx.Value(releaseKey{}).(func()); ok {
		release()
	}
}
