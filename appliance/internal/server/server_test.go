package server

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

var public = []string{"GET /health", "GET /v1/openapi.yaml"}

func TestRoutesAndParametersAreThoseOfTheOpenAPIDocument(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromData(api.OpenAPI)
	if err != nil {
		t.Fatal(err)
	}
	line := func(method, path string, params []string) string {
		return strings.TrimSpace(method + " " + path + " " + strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(params)), " "), ".", ""))
	}
	var described []string
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			var params []string
			for _, p := range slices.Concat(item.Parameters, operation.Parameters) {
				if p.Value.In == openapi3.ParameterInQuery {
					params = append(params, p.Value.Name)
				}
			}
			described = append(described, line(method, path, params))
		}
	}
	// Package daemon serves /ready, since it must answer before there is an API.
	served := append([]string{"GET /ready", "POST " + oidcSignInPath}, public...)
	for _, r := range new(server).routes() {
		served = append(served, line(r.method, r.pattern(), r.params))
	}
	slices.Sort(described)
	slices.Sort(served)
	if !slices.Equal(described, served) {
		t.Errorf("described:\n%s\n\nserved:\n%s", strings.Join(described, "\n"), strings.Join(served, "\n"))
	}
}

func TestEveryOtherRouteNeedsAKey(t *testing.T) {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	log := slog.New(slog.DiscardHandler)
	trail := audit.Open(audit.Config{Limits: audit.DefaultLimits, Store: db, Dir: t.TempDir(), Log: log})
	defer trail.Close()
	e := New(Config{Store: db, Audit: trail, Log: log})
	for _, r := range e.Routes() {
		want := http.StatusUnauthorized
		if slices.Contains(public, r.Method+" "+r.Path) {
			want = http.StatusOK
		} else if r.Path == oidcSignInPath {
			want = http.StatusBadRequest // for want of a body
		}
		for _, authorization := range []string{"", "Bearer ", "Bearer wrong"} {
			req, got := httptest.NewRequest(r.Method, r.Path, nil), httptest.NewRecorder()
			req.Header.Set("Authorization", authorization)
			if e.ServeHTTP(got, req); got.Code != want {
				t.Errorf("%s %s with %q: status %d", r.Method, r.Path, authorization, got.Code)
			}
		}
	}
}
