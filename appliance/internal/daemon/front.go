package daemon

import (
	"net/http"

	"github.com/ingle-sh/ingle/appliance/internal/compat"
	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
	"github.com/ingle-sh/ingle/appliance/internal/mcp"
	"github.com/ingle-sh/ingle/appliance/internal/server"
)

// front returns all that the API's listener serves.
func front(config server.Config) (handler http.Handler, stop func()) {
	handler = server.New(config)
	connect, stop := inprocess.Serve(handler)
	handler = compat.Mount(handler, connect, config.Log)
	handler = mcp.Mount(handler, connect, config.Health.Version, config.Log)
	return handler, stop
}
