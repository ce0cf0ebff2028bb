// Package compat serves Superserve's control and data routes by translating
// them to calls of the API. Each call is made with the caller's own key or
// token, so the package has no authority of its own.
package compat

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
	"github.com/ingle-sh/ingle/appliance/internal/keylock"
)

type server struct {
	connect inprocess.Connect
	log     *slog.Logger
	// patience is how long a create may take. Clients give up after 30 seconds.
	patience time.Duration

	tokens tokenCache
	// edits serialises, by sandbox, the updates that start from what they have read.
	edits keylock.Set
	// spools holds one value for each archive that is on the host's disk.
	spools chan struct{}
	// zipping keeps one sandbox, which can send as slowly as it likes, to one of those.
	zipping keylock.Set
}

// route is one of the vendor's operations.
type route struct {
	pattern string
	handle  func(*call) error
	// params are the query parameters that it takes, between spaces. One that
	// ends in a dot stands for all that start with it.
	params string
}

var controlRoutes = []route{
	{"POST /sandboxes", (*call).createSandbox, ""},
	{"GET /sandboxes", (*call).listSandboxes, "status limit offset " + metadataParam},
	{"GET /sandboxes/{ref}", (*call).getSandbox, ""},
	{"PATCH /sandboxes/{ref}", (*call).updateSandbox, ""},
	{"DELETE /sandboxes/{ref}", (*call).deleteSandbox, ""},
	{"POST /sandboxes/{ref}/pause", (*call).pause, ""},
	{"POST /sandboxes/{ref}/resume", (*call).activate, ""},
	{"POST /sandboxes/{ref}/activate", (*call).activate, ""},
	{"GET /sandboxes/{ref}/network", (*call).networkLog, "limit before since verdict"},
	{"POST /sandboxes/{ref}/secrets", (*call).attachSecret, ""},
	{"DELETE /sandboxes/{ref}/secrets/{variable}", (*call).detachSecret, ""},

	{"GET /sandboxes/{ref}/preview-ports", (*call).listPorts, ""},
	{"POST /sandboxes/{ref}/preview-ports", (*call).publishPort, ""},
	{"DELETE /sandboxes/{ref}/preview-ports/{port}", (*call).unpublishPort, ""},
	{"POST /sandboxes/{ref}/preview-ports/{port}/token", (*call).previewToken, ""},
	{"POST /sandboxes/{ref}/preview-ports/{port}/token/rotate", (*call).rotatePreviewToken, ""},

	{"POST /sandboxes/{ref}/snapshot", (*call).createSnapshot, ""},
	{"GET /sandboxes/{ref}/snapshots", (*call).listSnapshots, "limit offset"},
	{"GET /snapshots/{ref}", (*call).getSnapshot, ""},
	{"PATCH /snapshots/{ref}", (*call).renameSnapshot, ""},
	{"DELETE /snapshots/{ref}", (*call).deleteSnapshot, ""},

	{"POST /templates", (*call).createTemplate, ""},
	{"GET /templates", (*call).listTemplates, "name_prefix"},
	// The Python client does not escape the slashes of a name.
	{"GET /templates/{ref...}", (*call).getTemplate, ""},
	{"DELETE /templates/{ref...}", (*call).deleteTemplate, ""},
	{"POST /templates/{ref}/builds", (*call).rebuild, ""},
	{"GET /templates/{ref}/builds", (*call).listBuilds, "limit"},
	{"GET /templates/{ref}/builds/{build}", (*call).getBuild, ""},
	{"DELETE /templates/{ref}/builds/{build}", (*call).cancelBuild, ""},
	{"GET /templates/{ref}/builds/{build}/logs", (*call).buildLog, ""},

	{"POST /secrets", (*call).createSecret, ""},
	{"GET /secrets", (*call).listSecrets, ""},
	{"GET /secrets/{ref}", (*call).getSecret, ""},
	{"PATCH /secrets/{ref}", (*call).rotateSecret, ""},
	{"DELETE /secrets/{ref}", (*call).deleteSecret, ""},
	{"GET /secrets/{ref}/audit", (*call).secretAudit, "limit before status"},
	{"GET /secrets/{ref}/sandboxes", (*call).secretSandboxes, ""},
	{"GET /providers", (*call).listProviders, ""},
}

var dataRoutes = []route{
	{"POST /exec", (*call).exec, ""},
	{"POST /exec/stream", (*call).execStream, ""},
	{"GET /exec/connect", (*call).spawn, ""},
	{"POST /files", (*call).writeFile, "path"},
	{"GET /files", (*call).readFile, "path format"},
	{"POST /superserve.boxd.v1.DesktopService/{action}", func(*call) error {
		return api.Errorf(codeUnsupported, "Ingle has no desktop service; drive a browser or an X server with commands")
	}, ""},
}

// Mount serves Superserve's routes, and passes all else to next.
func Mount(next http.Handler, connect inprocess.Connect, log *slog.Logger) http.Handler {
	s := &server{connect: connect, log: log, patience: 25 * time.Second, spools: make(chan struct{}, maxSpools)}
	return s.mount(next)
}

func (s *server) mount(next http.Handler) http.Handler {
	mux, roots := http.NewServeMux(), map[string]bool{}
	add := func(routes []route, credential func(*http.Request) (string, error)) {
		for _, r := range routes {
			mux.Handle(r.pattern, s.handler(r, credential))
			roots[firstSegment(r.pattern)] = true
		}
	}
	add(controlRoutes, apiKey)
	add(dataRoutes, accessToken)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		// Not 404, which clients take for a delete that has succeeded.
		s.sendError(w, r, api.Errorf(codeUnsupported,
			"%.20s %.200q is not among the Superserve routes that Ingle serves; its own API is under /v1", r.Method, r.URL.Path))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !roots[firstSegment(r.URL.Path)] {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func firstSegment(path string) string {
	_, path, _ = strings.Cut(path, "/")
	segment, _, _ := strings.Cut(path, "/")
	return segment
}

func apiKey(r *http.Request) (string, error) {
	if key := strings.TrimSpace(r.Header.Get("X-API-Key")); key != "" {
		return key, nil
	}
	return "", api.Errorf(api.CodeUnauthorized, "this is a Superserve route, which takes its key in the header X-API-Key; Ingle's own API is under /v1")
}

func accessToken(r *http.Request) (string, error) {
	if token := strings.TrimSpace(r.Header.Get("X-Access-Token")); token != "" {
		return token, nil
	}
	for offer := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if token, ok := strings.CutPrefix(strings.TrimSpace(offer), "token."); ok && token != "" {
			return token, nil
		}
	}
	return "", api.Errorf(api.CodeUnauthorized, "this is a Superserve route, which takes a sandbox's access token in the header X-Access-Token")
}
