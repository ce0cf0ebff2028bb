package broker

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

// HeaderRefusal marks a response that the broker made itself. Its value is one
// of the api.Cause values. It is removed from upstream responses.
const HeaderRefusal = "Ingle-Refusal"

// HeaderReason has the text of a refusal that comes without a body.
const HeaderReason = "Ingle-Reason"

// refusal is why the broker did not do what a guest asked. Its reason is shown
// to the guest and logged.
type refusal struct {
	api.Decision
	// secretIDs are the secrets that were asked for.
	secretIDs []string
}

func refuse(cause, format string, args ...any) *refusal {
	r := &refusal{Decision: api.Decision{Verdict: api.VerdictDenied, Cause: cause, Reason: fmt.Sprintf(format, args...)}}
	if cause == api.CauseUpstream {
		r.Verdict = api.VerdictFailed
	}
	return r
}

// refusalOf returns nil for a verdict that allows.
func refusalOf(v egress.Verdict) *refusal {
	if v.Allowed() {
		return nil
	}
	return &refusal{Decision: v.Decision}
}

func (r *refusal) Error() string { return r.Reason }

func (r refusal) withContext(context string) *refusal {
	r.Reason = context + ": " + r.Reason
	return &r
}

func (r refusal) about(secretIDs ...string) *refusal {
	r.secretIDs = secretIDs
	return &r
}

// text is what the guest is told.
func (r *refusal) text() string { return "ingle: " + printable(r.Reason, maxReasonBytes) }

func (r *refusal) status() int {
	switch r.Cause {
	case api.CauseUpstream:
		return http.StatusBadGateway
	case api.CauseLimit:
		return http.StatusTooManyRequests
	default:
		return http.StatusForbidden
	}
}

// grpcCodes are the gRPC status of each HTTP status of a refusal.
var grpcCodes = map[int]string{http.StatusForbidden: "7", http.StatusTooManyRequests: "8", http.StatusBadGateway: "14"}

// write sends the refusal as the response to req.
func (r *refusal) write(w http.ResponseWriter, req *http.Request) {
	h := w.Header()
	h.Set(HeaderRefusal, r.Cause)
	if req.ProtoMajor == 2 && strings.HasPrefix(req.Header.Get("Content-Type"), "application/grpc") {
		// gRPC clients show no body, and no message unless the status is 200.
		h.Set("Content-Type", "application/grpc")
		h.Set("Grpc-Status", grpcCodes[r.status()])
		h.Set("Grpc-Message", url.PathEscape(r.text()))
		w.WriteHeader(http.StatusOK)
		return
	}
	body := r.text() + "\n"
	if r.Cause == api.CauseLimit && req.ProtoMajor == 2 {
		// Such a request is not counted, so it must not wait for flow control.
		h.Set(HeaderReason, r.text())
		body = ""
	}
	h.Set("Content-Type", "text/plain; charset=utf-8")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set("Cache-Control", "no-store")
	if r.Cause == api.CauseLimit {
		h.Set("Retry-After", "1")
	}
	w.WriteHeader(r.status())
	if body != "" {
		// A guest that does not take the body keeps the request in progress.
		fmt.Fprint(w, body)
		_ = http.NewResponseController(w).Flush() // fails only if the guest has left
	}
}
