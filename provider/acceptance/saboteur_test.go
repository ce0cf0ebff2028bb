package acceptance_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// saboteur is a proxy that passes every request to the appliance, and keeps some
// of the answers from the provider.
type saboteur struct {
	endpoint string

	mu sync.Mutex
	// picks chooses among the requests. Of several that are the same, only the
	// first loses its answer.
	picks  func(*http.Request) bool
	stalls bool
	seen   map[string]bool
	// lost counts the answers that the appliance has given in vain.
	lost atomic.Int32
}

// sabotage returns a saboteur in front of an appliance, which picks nothing yet.
func sabotage(t *testing.T, a *harness.Appliance) *saboteur {
	s := &saboteur{}
	s.spare()
	target := must(url.Parse(a.Endpoint))(t)
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the appliance refuses one that is cut short
		r.Body = io.NopCloser(bytes.NewReader(body))
		picked, stalls := s.judge(r, body)
		if !picked {
			forward.ServeHTTP(w, r)
			return
		}
		forward.ServeHTTP(httptest.NewRecorder(), r)
		if s.lost.Add(1); stalls {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(server.Close)
	s.endpoint = server.URL
	return s
}

// cut ends the connection in place of the answers that are picked.
func (s *saboteur) cut(picks func(*http.Request) bool) { s.set(picks, false) }

// stall withholds the answers that are picked until the provider gives up.
func (s *saboteur) stall(picks func(*http.Request) bool) { s.set(picks, true) }

func (s *saboteur) spare() { s.cut(func(*http.Request) bool { return false }) }

func (s *saboteur) set(picks func(*http.Request) bool, stalls bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.picks, s.stalls, s.seen = picks, stalls, map[string]bool{}
	s.lost.Store(0)
}

func (s *saboteur) judge(r *http.Request, body []byte) (picked, stalls bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := r.Method + r.URL.Path + string(body)
	if s.seen[key] || !s.picks(r) {
		return false, false
	}
	s.seen[key] = true
	return true, s.stalls
}

func writes(r *http.Request) bool { return r.Method != http.MethodGet }
