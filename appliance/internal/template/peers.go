package template

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// The routes that hosts of two releases use with each other.
const (
	peerFiles  = "/peer/v1/templates/files/"
	peerLogs   = "/peer/v1/templates/logs/"
	peerBuilds = "/peer/v1/templates/builds"
)

var errNotThere = errors.New("it does not have the file")

func (s *Service) inFleet() bool { return s.Fleet != nil && s.Peers != nil }

func (s *Service) handlePeers() {
	s.Peers.Handle("GET "+peerFiles+"{name...}", http.HandlerFunc(s.serveFile))
	s.Peers.Handle("GET "+peerLogs+"{template}/{build}", http.HandlerFunc(s.serveLog))
	s.Peers.Handle("POST "+peerBuilds, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.buildsDue.Ring()
		w.WriteHeader(http.StatusAccepted)
	}))
}

// ask returns the body of another host's answer. It fails with errNotThere.
func (s *Service) ask(ctx context.Context, h *store.Host, method, path string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := s.Peers.Do(h, req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode < 300 {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusGone {
		return nil, fmt.Errorf("host %s: %w", h.Name, errNotThere)
	}
	return nil, fmt.Errorf("host %s answered %s", h.Name, resp.Status)
}

// refuse keeps a missing file apart from a missing route, which is 404.
func (s *Service) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, fs.ErrNotExist) {
		w.WriteHeader(http.StatusGone)
		return
	}
	s.Log.Error("serve a template's file to another host", "path", r.URL.Path, "error", err)
	w.WriteHeader(http.StatusInternalServerError)
}

func (s *Service) serveFile(w http.ResponseWriter, r *http.Request) {
	f, err := os.OpenInRoot(s.Dir, r.PathValue("name"))
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	defer f.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, f)
}

func (s *Service) serveLog(w http.ResponseWriter, r *http.Request) {
	template, build := r.PathValue("template"), r.PathValue("build")
	if !api.IsID(build) {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	// The build may have been given to this host an instant ago.
	if s.dirs.lacks(relative.log(build)) {
		s.startAssigned(r.Context())
	}
	log, err := s.localLog(r.Context(), template, build, r.URL.Query().Has("follow"))
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	defer log.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	for buf, control := make([]byte, 32<<10), http.NewResponseController(w); control.Flush() == nil; {
		n, err := log.Read(buf)
		if _, failure := w.Write(buf[:n]); failure != nil || errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			panic(http.ErrAbortHandler) // so that the reader does not take it for the end
		}
	}
}
