package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/inflight"
	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/preview"
	"github.com/ingle-sh/ingle/guest/earlyreply"
)

const (
	readyPath = "/ready"
	// pingTimeout is how long the database gets to show that it can be read.
	pingTimeout = 3 * time.Second
	// previewGrace is the most that a stop waits for a request to a preview, since
	// nothing tells a guest's slow page from its endless one.
	previewGrace = 5 * time.Second
)

// door is in front of all that the listeners serve. It holds requests until the
// appliance has started, says whether it is ready, and refuses them once it stops.
type door struct {
	site preview.Site
	log  *slog.Logger
	// settled is closed when the start has ended, either way, or has stalled.
	settled chan struct{}
	settle  func()

	mu       sync.Mutex
	state    doorState
	inFlight sync.WaitGroup // added to only while the door is not stopping
	previews sync.WaitGroup // likewise
}

type doorState struct {
	installation string
	// next and ping are nil until the appliance has started.
	next     http.Handler
	ping     func(context.Context) error
	stopping bool
	// noDatabase says that the start is waiting for it.
	noDatabase bool
}

func newDoor(site preview.Site, log *slog.Logger) *door {
	d := &door{site: site, log: log, settled: make(chan struct{})}
	d.settle = sync.OnceFunc(func() { close(d.settled) })
	return d
}

// update returns the state after a change, which may be nil.
func (d *door) update(change func(*doorState)) doorState {
	d.mu.Lock()
	defer d.mu.Unlock()
	if change != nil {
		change(&d.state)
	}
	return d.state
}

func (d *door) open(installation string, next http.Handler, ping func(context.Context) error) {
	d.update(func(s *doorState) { s.installation, s.next, s.ping = installation, next, ping })
	d.settle()
}

// stall refuses requests until the door opens, so that clients try another host.
func (d *door) stall() {
	d.update(func(s *doorState) { s.noDatabase = true })
	d.settle()
}

func (d *door) shut() {
	d.update(func(s *doorState) { s.stopping = true })
	d.settle()
}

// drain waits, after shut, for the requests that end by themselves. It reports
// whether they did before ctx.
func (d *door) drain(ctx context.Context) bool {
	wait := func(ctx context.Context, requests *sync.WaitGroup) bool {
		done := make(chan struct{})
		go func() { requests.Wait(); close(done) }() // closing the server ends them
		select {
		case <-done:
			return true
		case <-ctx.Done():
			return false
		}
	}
	brief, cancel := context.WithTimeout(ctx, previewGrace)
	defer cancel()
	wait(brief, &d.previews)
	return wait(ctx, &d.inFlight)
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	forPreview := d.site.Has(r.Host) || r.Context().Value(previewsOnlyKey{}) != nil
	if r.URL.Path == readyPath && !forPreview {
		d.ready(w, r)
		return
	}
	select {
	case <-d.settled:
	case <-r.Context().Done():
		return
	}
	var counted *sync.WaitGroup
	state := d.update(func(s *doorState) {
		if !s.stopping && !endless(r) {
			if counted = &d.inFlight; forPreview {
				counted = &d.previews
			}
			counted.Add(1)
		}
	})
	if counted != nil {
		release := sync.OnceFunc(counted.Done)
		defer release()
		r = r.WithContext(inflight.With(r.Context(), release))
	}
	switch {
	case state.stopping && forPreview:
		http.Error(w, "Ingle: the appliance is stopping; try again", http.StatusServiceUnavailable)
	case state.stopping && (state.next == nil || !feedsCommand.MatchString(r.URL.Path)):
		state.refuse(w, r, api.CodeUnavailable, stopping)
	case state.next == nil && forPreview:
		http.Error(w, "Ingle: the appliance is starting; try again", http.StatusServiceUnavailable)
	case state.next == nil:
		state.refuse(w, r, api.CodeUnavailable, state.starting())
	case forPreview || !strings.HasPrefix(r.URL.Path, "/v1/") && r.URL.Path != "/health":
		// The API gives its own requests their IDs.
		origin, _ := peer.Forwarded(r.Context())
		id := cmp.Or(origin.RequestID, newRequestID())
		if !forPreview {
			w.Header().Set(api.HeaderRequestID, id)
		}
		state.next.ServeHTTP(w, r.WithContext(inprocess.WithOrigin(r.Context(), id)))
	default:
		state.next.ServeHTTP(w, r)
	}
}

const stopping = "the appliance is stopping; try again"

var (
	// A command in flight may need these to finish.
	feedsCommand = regexp.MustCompile(`^/v1/sandboxes/[^/]+/commands/[^/]+/(stdin|signal|resize)$`)
	oneCommand   = regexp.MustCompile(`^/v1/sandboxes/[^/]+/commands/[^/]+$`)
	compatLog    = regexp.MustCompile(`^/templates/.+/logs$`)
)

// endless reports whether a request lasts for as long as its caller likes.
func endless(r *http.Request) bool {
	if r.Method != http.MethodGet {
		return false
	}
	query := r.URL.Query()
	follows, _ := strconv.ParseBool(query.Get("follow"))
	// Java's client and curl --http2 offer h2c with any request, and are answered without it.
	upgrade := r.Header.Get("Upgrade")
	return follows || upgrade != "" && upgrade != "h2c" || strings.Contains(r.Header.Get("Accept"), "text/event-stream") ||
		query.Has("wait") && oneCommand.MatchString(r.URL.Path) || compatLog.MatchString(r.URL.Path)
}

func (d *door) ready(w http.ResponseWriter, r *http.Request) {
	switch state := d.update(nil); {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		state.refuse(w, r, api.CodeMethodNotAllowed, readyPath+" takes only GET and HEAD")
	case state.stopping:
		state.refuse(w, r, api.CodeUnavailable, stopping)
	case state.next == nil:
		state.refuse(w, r, api.CodeUnavailable, state.starting())
	default:
		ctx, cancel := context.WithTimeout(r.Context(), pingTimeout)
		defer cancel()
		if err := state.ping(ctx); err == nil {
			state.answer(w, r, http.StatusOK, api.Readiness{Status: "ready"})
		} else if r.Context().Err() == nil {
			d.log.Error("the database cannot be read", "error", err)
			state.refuse(w, r, api.CodeUnavailable, "the appliance cannot read its database; see its log")
		}
	}
}

func (s doorState) starting() string {
	if s.noDatabase {
		return "the appliance is starting, and waiting for its database; see its log"
	}
	return "the appliance is starting, and recovering its sandboxes; try again"
}

func (s doorState) refuse(w http.ResponseWriter, r *http.Request, code api.Code, message string) {
	if s.stopping && r.URL.Path != readyPath {
		w.Header().Set("Retry-After", "5") // so that a client's few retries span a restart
	}
	s.answer(w, r, code.Status(), api.ErrorBody{Error: &api.Error{Code: code, Message: message, InstallationID: s.installation}})
}

func (s doorState) answer(w http.ResponseWriter, r *http.Request, status int, body any) {
	header := w.Header()
	header.Set(api.HeaderInstallation, s.installation)
	header.Set(api.HeaderRequestID, newRequestID())
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	encoded, _ := json.Marshal(body) // strings always encode
	earlyreply.Send(w, r, status, append(encoded, '\n'))
}

func newRequestID() string { return strings.ToLower(rand.Text()[:12]) }
