package connection

import (
	"net/http"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/ingle-sh/ingle/appliance/api"
)

// loggingTransport logs each attempt at a request. It leaves out headers and
// bodies, which hold the API key and the values of secrets.
type loggingTransport struct {
	next http.RoundTripper
}

func logRequests(next http.RoundTripper) http.RoundTripper { return loggingTransport{next} }

func (t loggingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	start := time.Now()
	resp, err := t.next.RoundTrip(req)
	fields := map[string]any{"method": req.Method, "path": req.URL.Path, "duration_ms": time.Since(start).Milliseconds()}
	if err != nil {
		fields["error"] = err.Error()
	} else {
		fields["status"] = resp.StatusCode
		fields["request_id"] = resp.Header.Get(api.HeaderRequestID)
	}
	tflog.Debug(req.Context(), "appliance request", fields)
	return resp, err
}
