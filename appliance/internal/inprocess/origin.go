package inprocess

import "context"

// headerOrigin carries the ID of the request on whose behalf a call is made.
const headerOrigin = "Ingle-Origin-Request-Id"

type originKey struct{}

// WithOrigin gives a request an ID, which the calls made on its behalf inherit.
func WithOrigin(ctx context.Context, requestID string) context.Context {
	return context.WithValue(ctx, originKey{}, requestID)
}

// OriginOf returns the ID that WithOrigin gave, if any.
func OriginOf(ctx context.Context) string {
	id, _ := ctx.Value(originKey{}).(string)
	return id
}
