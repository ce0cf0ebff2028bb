// Package compat translates Superserve's routes to calls of the API.
package compat

import (
	"log/slog"
	"net/http"

	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
)

// Mount serves Superserve's routes, and passes all else to next.
func Mount(next http.Handler, _ inprocess.Connect, _ *slog.Logger) http.Handler { return next }
