package connection

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/ingle-sh/ingle/appliance/api"
)

// statusKey holds, in a request's context, an *int for the status of its last attempt.
type statusKey struct{}

// transport sees each attempt at a request.
type transport struct {
	next       http.RoundTripper
	connection *Connection
}

// RoundTrip logs no headers or bodies, which hold the API key and the values of
// secrets. It lets no second installation answer within a run, since that
// one's empty list would pass for the first one's.
func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	start := time.Now()
	resp, err := t.next.RoundTrip(req)
	fields := map[string]any{"method": req.Method, "path": req.URL.Path, "duration_ms": time.Since(start).Milliseconds()}
	if err != nil {
		tflog.Debug(req.Context(), "appliance request", fields, map[string]any{"error": err.Error()})
		return nil, err
	}
	tflog.Debug(req.Context(), "appliance request", fields, map[string]any{"status": resp.StatusCode, "request_id": resp.Header.Get(api.HeaderRequestID)})
	if status, ok := req.Context().Value(statusKey{}).(*int); ok {
		*status = resp.StatusCode
	}

	answering := resp.Header.Get(api.HeaderInstallation)
	if s := t.connection.reached.Load(); s != nil && answering != "" && answering != s.health.InstallationID {
		return nil, errors.Join(fmt.Errorf("a different Ingle installation answered: this run began with installation %s, and the endpoint now leads to %s",
			s.health.InstallationID, answering), resp.Body.Close())
	}
	return resp, nil
}
