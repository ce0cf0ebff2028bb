package template

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

const followInterval = 100 * time.Millisecond

// BuildLog returns what the latest build, or that of a kept version, has printed so far.
func (s *Service) BuildLog(ctx context.Context, team, ref string, version int) (io.ReadCloser, error) {
	log, err := s.openLog(ctx, team, ref, version)
	if err != nil {
		return nil, err
	}
	log.building = nil
	return log, nil
}

// FollowBuildLog is BuildLog for a reader that waits for more until the build ends.
func (s *Service) FollowBuildLog(ctx context.Context, team, ref string, version int) (io.ReadCloser, error) {
	return s.openLog(ctx, team, ref, version)
}

func (s *Service) openLog(ctx context.Context, team, ref string, version int) (*logReader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.Store.Templates.Get(ctx, team, ref)
	if err != nil {
		return nil, err
	}
	for _, b := range append(versions(t), t.Latest) {
		if b == nil || b.Version != version {
			continue
		}
		log := &logReader{ctx: ctx, path: s.dirs.log(b.ID)}
		if r := s.running[t.ID]; r != nil && r.build.ID == b.ID {
			log.building = r.done
		}
		return log, log.open()
	}
	return nil, &api.Error{Code: api.CodeNotFound, Field: "version", Message: fmt.Sprintf(
		"template %s has no log of build %d; only those of its latest build and of its versions are kept", t.Name, version)}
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
