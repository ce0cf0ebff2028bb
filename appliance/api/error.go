package api

import (
	"errors"
	"fmt"
	"net/http"
)

// Code says what kind of error occurred. Codes are stable; messages are not.
type Code string

// The error codes.
const (
	CodeInvalid          Code = "invalid"
	CodeUnauthorized     Code = "unauthorized"
	CodeForbidden        Code = "forbidden" // the key or token is valid, but not for this
	CodeNotFound         Code = "not_found" // the object that the URL names does not exist
	CodeFileNotFound     Code = "file_not_found"
	CodeCommandNotFound  Code = "command_not_found"
	CodePortClosed       Code = "port_closed" // nothing in the sandbox accepts connections there
	CodeRouteNotFound    Code = "route_not_found"
	CodeMethodNotAllowed Code = "method_not_allowed"
	CodeNameTaken        Code = "name_taken"
	CodeConflict         Code = "conflict" // the object's state does not allow the request
	CodeTooLarge         Code = "too_large"
	CodeNoCapacity       Code = "no_capacity"    // the host has no room now; nothing was done
	CodeQuotaExceeded    Code = "quota_exceeded" // the team's quota has no room now; nothing was done
	CodeInternal         Code = "internal"
	CodeGuestFailed      Code = "guest_failed" // the guest did not answer, or answered wrongly
	CodeHostFailed       Code = "host_failed"  // the sandbox's host got the request and gave no answer; it may have been carried out
	CodeUnavailable      Code = "unavailable"  // nothing was done; the request can be repeated
	CodeDiskFull         Code = "disk_full"
)

// Status returns the HTTP status that goes with the code.
func (c Code) Status() int {
	switch c {
	case CodeInvalid:
		return http.StatusBadRequest
	case CodeUnauthorized:
		return http.StatusUnauthorized
	case CodeForbidden:
		return http.StatusForbidden
	case CodeNotFound, CodeFileNotFound, CodeCommandNotFound, CodeRouteNotFound:
		return http.StatusNotFound
	case CodeMethodNotAllowed:
		return http.StatusMethodNotAllowed
	case CodeNameTaken, CodeConflict:
		return http.StatusConflict
	case CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case CodeNoCapacity, CodeQuotaExceeded:
		return http.StatusTooManyRequests
	case CodeGuestFailed, CodeHostFailed, CodePortClosed:
		return http.StatusBadGateway
	case CodeUnavailable:
		return http.StatusServiceUnavailable
	case CodeDiskFull:
		return http.StatusInsufficientStorage
	default:
		return http.StatusInternalServerError
	}
}

// Error is a refusal or failure as the appliance reports it.
type Error struct {
	Code Code `json:"code"`
	// Message names the cause and, where there is one, the fix.
	Message string `json:"message"`
	// Field is the input at fault, written like "allow[0].host" or `env["PATH"]`.
	Field string `json:"field,omitempty"`
	// Temporary is true if CodeNoCapacity or CodeQuotaExceeded is due to work that will end by itself.
	Temporary bool `json:"temporary,omitempty"`
	// InstallationID says which installation answered.
	InstallationID string `json:"installation_id,omitempty"`
}

// ErrorBody is the body of every response with a status of 400 or above.
type ErrorBody struct {
	Error *Error `json:"error"`
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Message
	}
	return e.Field + ": " + e.Message
}

// Errorf returns an Error that is about no one field.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns an Error about one field of the input.
func Invalid(field, format string, args ...any) error {
	return &Error{Code: CodeInvalid, Field: field, Message: fmt.Sprintf(format, args...)}
}

// HasCode reports whether err is or wraps an Error with the code.
func HasCode(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}
