package broker

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/ingle-sh/ingle/appliance/api"
)

// HeaderRefusal marks a response that the broker made itself. Its value is a
// word for the cause. It is removed from upstream responses.
const HeaderRefusal = "Ingle-Refusal"

// The values of HeaderRefusal.
const (
	causeRule      = "rule"       // no egress rule allows it
	causeHost      = "host"       // the destination, SNI and Host disagree
	causeAddress   = "address"    // the guard refused the upstream's address
	causePlainHTTP = "plain-http" // a secret would have travelled unencrypted
	causeProtocol  = "protocol"   // the broker does not carry this
	causeLimit     = "limit"      // the guest has too much in progress
	causeUpstream  = "upstream"   // allowed, but the upstream could not be reached or trusted
)

// refusal is why the broker did not do what a guest asked. Its reason is shown
// to the guest and logged.
type refusal struct {
	cause  string
	reason string
}

func refuse(cause, format string, args ...any) *refusal {
	return &refusal{cause: cause, reason: fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.reason }

func (r *refusal) withContext(context string) *refusal {
	return refuse(r.cause, "%s: %s", context, r.reason)
}

func (r *refusal) verdict() string {
	if r.cause == causeUpstream {
		return api.VerdictFailed
	}
	return api.VerdictDenied
}

func (r *refusal) status() int {
	switch r.cause {
	case causeUpstream:
		return http.StatusBadGateway
	case causeLimit:
		return http.StatusTooManyRequests
	default:
		return http.StatusForbidden
	}
}

func (r *refusal) write(w http.ResponseWriter) {
	body := "ingle: " + printable(r.reason, maxReasonBytes) + "\n"
	h := w.Header()
	h.Set(HeaderRefusal, r.cause)
	h.Set("Content-Type", "text/plain; charset=utf-8")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set("Cache-Control", "no-store")
	w.WriteHeader(r.status())
	fmt.Fprint(w, body)
}
