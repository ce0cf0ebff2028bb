package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/ingle-sh/ingle/appliance/api"
)

var router = sync.OnceValues(func() (routers.Router, error) {
	document, err := openapi3.NewLoader().LoadFromData(api.OpenAPI)
	if err != nil {
		return nil, err
	}
	document.Servers = nil
	return legacy.NewRouter(document)
})

var breaches struct {
	sync.Mutex
	err error
}

func violations() error {
	breaches.Lock()
	defer breaches.Unlock()
	return breaches.err
}

type conforming struct{ next http.RoundTripper }

// Conforming checks each response against the OpenAPI document. One that does
// not conform fails the test program when it ends.
func Conforming(next http.RoundTripper) http.RoundTripper { return conforming{next} }

func (c conforming) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	var body []byte
	streamed := !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json")
	if !streamed {
		body, err = io.ReadAll(resp.Body)
		if err := errors.Join(err, resp.Body.Close()); err != nil {
			return nil, err
		}
		resp.Body = io.NopCloser(bytes.NewReader(body))
	}
	if err := conform(req, resp, body, streamed); err != nil {
		breaches.Lock()
		defer breaches.Unlock()
		breaches.err = errors.Join(breaches.err, fmt.Errorf("%s %s breaks the OpenAPI document: %.600w", req.Method, req.URL.Path, err))
	}
	return resp, nil
}

func conform(req *http.Request, resp *http.Response, body []byte, streamed bool) error {
	router, err := router()
	if err != nil {
		return err
	}
	route, params, err := router.FindRoute(req)
	if err != nil {
		if resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusMethodNotAllowed {
			return nil
		}
		return err
	}
	if resp.StatusCode < http.StatusBadRequest && route.Operation.Responses.Status(resp.StatusCode) == nil {
		return fmt.Errorf("status %d is not described", resp.StatusCode)
	}
	return openapi3filter.ValidateResponse(req.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: route},
		Status:                 resp.StatusCode, Header: resp.Header, Body: io.NopCloser(bytes.NewReader(body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: streamed},
	})
}
