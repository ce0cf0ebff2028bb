package daemon

import (
	"context"
	"net"
	"net/http"

	"github.com/ingle-sh/ingle/appliance/internal/compat"
	"github.com/ingle-sh/ingle/appliance/internal/console"
	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
	"github.com/ingle-sh/ingle/appliance/internal/mcp"
	"github.com/ingle-sh/ingle/appliance/internal/preview"
	"github.com/ingle-sh/ingle/appliance/internal/server"
)

// previewsOnlyKey marks the connections of the listener that serves nothing else.
type previewsOnlyKey struct{}

// front returns all that the listeners serve.
func front(config server.Config) (handler http.Handler, stop func()) {
	api := server.New(config)
	connect, stop := inprocess.Serve(api)
	var hosts mcp.Hosts
	if config.Router != nil {
		hosts = config.Router
	}
	clients := console.Mount(mcp.Mount(compat.Mount(api, connect, config.Log), connect, hosts, config.Health.Version, config.Log))

	previews := preview.NewProxy(config.Previews, func(ctx context.Context, team, sandboxID string, port int) (net.Conn, error) {
		conn, err := config.Sandboxes.Dial(ctx, team, sandboxID, port)
		if err != nil {
			return nil, err
		}
		return conn, nil
	}, config.Log)
	previews.Router = config.Router
	handler = previews.Mount(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(previewsOnlyKey{}) != nil {
			http.Error(w, "Ingle: there is no preview at this address", http.StatusNotFound)
		} else {
			clients.ServeHTTP(w, r)
		}
	}))
	if config.Router != nil {
		handler = config.Router.Mount(handler)
	}
	return handler, stop
}
