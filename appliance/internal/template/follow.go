package template

import (
	"cmp"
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

const followInterval = 100 * time.Millisecond

// BuildLog returns what the latest build, or that of a kept version, has printed so far.
func (s *Service) BuildLog(ctx context.Context, team, ref string, version int) (io.ReadCloser, error) {
	return s.openLog(ctx, team, ref, version, false)
}

// FollowBuildLog is BuildLog for a reader that waits for more until the build ends.
func (s *Service) FollowBuildLog(ctx context.Context, team, ref string, version int) (io.ReadCloser, error) {
	return s.openLog(ctx, team, ref, version, true)
}

func (s *Service) openLog(ctx context.Context, team, ref string, version int, follow bool) (io.ReadCloser, error) {
	b, templateID, err := s.pinBuild(ctx, team, ref, version)
	if err != nil {
		return nil, err
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unpin(b.ID)
	}()
	log, err := s.localLog(ctx, templateID, b.ID, follow)
	if !errors.Is(err, fs.ErrNotExist) {
		return log, err
	}
	if s.inFleet() && b.HostID != "" && b.HostID != s.hostID {
		// Until its run has ended, which is after a cancel, only its host has the log.
		if log, err = s.remoteLog(ctx, templateID, b, follow); err == nil {
			return log, nil
		}
		if b.State == api.BuildBuilding {
			return nil, api.Errorf(api.CodeUnavailable, "the build's log cannot be read now; try again. The cause: %v", err)
		}
	}
	if s.Parcels == nil || b.State == api.BuildBuilding {
		return http.NoBody, nil
	}
	err = s.obtain(ctx, relative.log(b.ID), fmt.Sprintf("the log of build %d", version), request)
	if errors.Is(err, errLost) {
		return nil, &api.Error{Code: api.CodeNotFound, Field: "version", Message: err.Error()}
	}
	if err != nil {
		return nil, err
	}
	return s.localLog(ctx, templateID, b.ID, false)
}

func (s *Service) pinBuild(ctx context.Context, team, ref string, version int) (_ *store.Build, templateID string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.Store.Templates.Get(ctx, team, ref)
	if err != nil {
		return nil, "", err
	}
	for _, b := range append(versions(t), t.Latest) {
		if b != nil && b.Version == version {
			s.pins[b.ID]++
			return b, t.ID, nil
		}
	}
	return nil, "", &api.Error{Code: api.CodeNotFound, Field: "version", Message: fmt.Sprintf(
		"template %s has no log of build %d; only those of its latest build and of its versions are kept", t.Name, version)}
}

// localLog fails with fs.ErrNotExist if this host neither has a build's log nor runs the build.
func (s *Service) localLog(ctx context.Context, templateID, buildID string, follow bool) (io.ReadCloser, error) {
	log, r := &logReader{ctx: ctx, path: s.dirs.log(buildID)}, s.runOf(templateID)
	running := r != nil && r.id == buildID
	if running && follow {
		log.building = r.done
	}
	if err := log.open(); err != nil || log.file == nil && !running {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	return log, nil
}

func (s *Service) remoteLog(ctx context.Context, templateID string, b *store.Build, follow bool) (io.ReadCloser, error) {
	h, err := s.Fleet.Host(ctx, b.HostID)
	if err != nil {
		return nil, err
	}
	if !h.Serves() {
		return nil, fmt.Errorf("host %s is not running", h.Name)
	}
	path := peerLogs + templateID + "/" + b.ID
	if follow {
		path += "?follow"
	}
	return s.ask(ctx, h, http.MethodGet, path)
}

// logReader reads a log that may still grow, or may not have been made yet.
type logReader struct {
	ctx  context.Context
	path string
	file *os.File
	// building is closed when the build ends. It is nil if there is nothing to wait for.
	building <-chan struct{}
}

func (l *logReader) open() (err error) {
	if l.file == nil {
		if l.file, err = os.Open(l.path); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	return err
}

func (l *logReader) Read(p []byte) (int, error) {
	for {
		if err := l.open(); err != nil {
			return 0, err
		}
		if l.file != nil {
			if n, err := l.file.Read(p); !errors.Is(err, io.EOF) {
				return n, err
			}
		}
		if l.building == nil {
			return 0, io.EOF
		}
		select {
		case <-l.building:
			l.building = nil
		case <-time.After(followInterval):
		case <-l.ctx.Done():
			return 0, context.Cause(l.ctx)
		}
	}
}

func (l *logReader) Close() error {
	if l.file == nil {
		return nil
	}
	return l.file.Close()
}
