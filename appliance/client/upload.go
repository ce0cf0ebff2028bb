package client

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// HashSource returns the SHA-256 that UploadSource would, and uses no network.
func HashSource(path string, exclude []string) (sha256 string, directory bool, err error) {
	s, err := openSource(path, exclude)
	if err != nil {
		return "", false, err
	}
	sum, err := s.hash()
	return sum, s.directory, err
}

// UploadSource sends a local file, or a directory as a tar file, unless the
// appliance has it already. exclude holds patterns as in .dockerignore. Its
// results go in an api.File.
func (c *Client) UploadSource(ctx context.Context, path string, exclude []string) (sha256 string, directory bool, err error) {
	s, err := openSource(path, exclude)
	if err != nil {
		return "", false, err
	}
	archive, err := c.upload(ctx, s)
	if err != nil {
		return "", false, err
	}
	return archive.SHA256, s.directory, nil
}

// HashArchive returns the SHA-256 of a local file, in hex.
func HashArchive(path string) (string, error) { return source{path: path}.hash() }

// UploadArchive sends a local image archive or root tarball, unless the
// appliance has it already.
func (c *Client) UploadArchive(ctx context.Context, path string) (*api.Archive, error) {
	return c.upload(ctx, source{path: path})
}

func (s source) hash() (string, error) {
	sum := sha256.New()
	if err := s.write(sum); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

func (c *Client) upload(ctx context.Context, s source) (*api.Archive, error) {
	sum, err := s.hash()
	if err != nil {
		return nil, err
	}
	target := "/v1/archives/" + sum
	for attempt := 0; ; attempt++ {
		// After a lost answer, this finds the upload whole.
		archive, err := call[api.Archive](ctx, c, request{method: http.MethodGet, path: target})
		if !api.HasCode(err, api.CodeNotFound) {
			return archive, err
		}
		archive, again, err := c.put(ctx, target, s)
		if !again || attempt >= c.retrying.RetryMax {
			return archive, err
		}
		select {
		case <-time.After(c.retrying.Backoff(c.retrying.RetryWaitMin, c.retrying.RetryWaitMax, attempt, nil)):
		case <-ctx.Done():
			return nil, errors.Join(err, ctx.Err())
		}
	}
}

// put sends a source once, and reports whether another try could mend a failure.
func (c *Client) put(ctx context.Context, target string, s source) (archive *api.Archive, again bool, err error) {
	body, w := io.Pipe()
	written := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(w, 256<<10)
		err := s.write(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		w.CloseWithError(err)
		written <- err
	}()
	archive, err = call[api.Archive](ctx, c, request{method: http.MethodPut, path: target, stream: body})
	_ = body.Close()
	if local := <-written; local != nil && !errors.Is(local, io.ErrClosedPipe) {
		return nil, false, local
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return nil, refusal.Code.Status() == http.StatusServiceUnavailable, err
	}
	return archive, err != nil, err
}
