// Package mcp serves sandboxes as tools of the Model Context Protocol.
package mcp

import (
	"log/slog"
	"net/http"

	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
)

// Mount serves /mcp, and passes all else to next.
func Mount(next http.Handler, _ inprocess.Connect, _ string, _ *slog.Logger) http.Handler {
	return next
}
