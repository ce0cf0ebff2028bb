package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"syscall"

	"github.com/labstack/echo/v4"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
	"github.com/ingle-sh/ingle/guest/earlyreply"
)

// clip bounds a caller's text for a message.
func clip(text string) string { return untrusted.Head(text, 200) }

func (s *server) sendError(err error, c echo.Context) {
	reported := s.report(err, c)
	if c.Response().Committed {
		// Cutting the connection keeps a part of a body from passing for the whole.
		panic(http.ErrAbortHandler)
	}
	if reported.Code == api.CodeUnauthorized {
		c.Response().Header().Set("WWW-Authenticate", "Bearer")
	}
	if reported.Code == api.CodeUnavailable && s.Router != nil {
		c.Response().Header().Set("Retry-After", retryAfter(err))
	}
	body, _ := json.Marshal(api.ErrorBody{Error: reported}) // strings always encode
	c.Response().Header().Set(echo.HeaderContentType, echo.MIMEApplicationJSON)
	earlyreply.Send(c.Response(), c.Request(), reported.Code.Status(), append(body, '\n'))
}

// report turns an error into what the caller is told, and logs the appliance's own.
func (s *server) report(err error, c echo.Context) *api.Error {
	reported := classify(err, c.Request())
	reported.InstallationID = s.Health.InstallationID
	if reported.Code.Status() >= http.StatusInternalServerError && c.Request().Context().Err() == nil && !errors.Is(err, peer.ErrElsewhere) {
		s.Log.Error("request failed", "request_id", c.Response().Header().Get(api.HeaderRequestID), "error", err)
	}
	return &reported
}

func classify(err error, req *http.Request) api.Error {
	if known, ok := errors.AsType[*api.Error](err); ok {
		return *known
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return api.Error{Code: api.CodeTooLarge, Field: "body", Message: fmt.Sprintf("is over this route's limit of %d bytes; send less", tooLarge.Limit)}
	}
	code, message := api.CodeInternal, err.Error()
	switch {
	case errors.Is(err, echo.ErrNotFound):
		code, message = api.CodeRouteNotFound, fmt.Sprintf("there is no route %s; see /v1/openapi.yaml", clip(req.URL.Path))
	case errors.Is(err, echo.ErrMethodNotAllowed):
		code, message = api.CodeMethodNotAllowed, fmt.Sprintf("%s does not take %s; see the Allow header", clip(req.URL.Path), clip(req.Method))
	case store.IsUnavailable(err):
		// The cause names the database's server, and a stranger gets this far.
		code, message = api.CodeUnavailable, "the appliance cannot reach its database; try again, and see its log if this lasts"
	case errors.Is(err, agent.ErrInterrupted):
		code, message = api.CodeConflict, "the sandbox was paused, restarted or deleted during the call; try again"
	case errors.Is(err, agent.ErrUnreachable):
		code, message = api.CodeGuestFailed, message+"; a restart keeps the sandbox's disk"
	case errors.Is(err, syscall.ENOSPC):
		code, message = api.CodeDiskFull, "the host's disk is full: "+message
	}
	return api.Error{Code: code, Message: message}
}
