package compat

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/guest/earlyreply"
)

// codeUnsupported is for a route that has no counterpart in the API.
const codeUnsupported api.Code = "not_implemented"

// vendorCodes are the vendor's names for error codes, where they differ.
var vendorCodes = map[api.Code]string{
	api.CodeInvalid:         "bad_request",
	api.CodeTooLarge:        "bad_request",
	api.CodeForbidden:       "unauthorized",
	api.CodeFileNotFound:    "not_found",
	api.CodeCommandNotFound: "not_found",
	api.CodeNameTaken:       "conflict",
	api.CodeNoCapacity:      "host_capacity",
	api.CodeQuotaExceeded:   "host_capacity",
	api.CodeInternal:        "internal_error",
	api.CodeGuestFailed:     "internal_error",
	api.CodeHostFailed:      "internal_error",
	api.CodeUnavailable:     "service_unavailable",
}

// vendorFields are the vendor's names for the first part of an error's field, where they differ.
var vendorFields = map[string]string{
	"template":                    "from_template",
	"from_image":                  "build_spec.from",
	"egress":                      "network",
	"pause_after_seconds":         "timeout_seconds",
	"delete_after_paused_seconds": "auto_delete_seconds",
	"preset":                      "provider",
	"secret":                      "secret_name",
	"variable":                    "env_key",
}

// explain returns an error as the vendor would report it.
func explain(err error) (status int, code, message string) {
	known, ok := errors.AsType[*api.Error](err)
	if !ok {
		known = &api.Error{Code: api.CodeInternal, Message: err.Error()}
	}
	shown := *known
	end := strings.IndexAny(shown.Field+".", ".[")
	shown.Field = cmp.Or(vendorFields[shown.Field[:end]], shown.Field[:end]) + shown.Field[end:]
	if status = shown.Code.Status(); shown.Code == codeUnsupported {
		status = http.StatusNotImplemented
	}
	return status, cmp.Or(vendorCodes[shown.Code], string(shown.Code)), shown.Error()
}

func (s *server) sendError(w http.ResponseWriter, r *http.Request, err error) {
	// The API has logged its own failures.
	if _, reported := errors.AsType[*api.Error](err); !reported && r.Context().Err() == nil {
		s.log.ErrorContext(r.Context(), "translate a Superserve request", "route", r.Pattern, "error", err)
	}
	status, code, message := explain(err)
	w.Header().Set("Content-Type", "application/json")
	earlyreply.Send(w, r, status, marshal(object{"error": object{"code": code, "message": message}}))
}

// abortOn cuts the connection at an error, so that a part of a body cannot pass for the whole.
func abortOn(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}
