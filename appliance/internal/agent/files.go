package agent

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// ReadFile streams a file from an offset.
func (c *Client) ReadFile(ctx context.Context, path string, offset int64) (io.ReadCloser, error) {
	return c.stream(ctx, http.MethodGet, "/files", url.Values{"path": {path}, "offset": {strconv.FormatInt(offset, 10)}}, nil)
}

// ZipDirectory streams a directory as a zip archive.
func (c *Client) ZipDirectory(ctx context.Context, path string) (io.ReadCloser, error) {
	return c.stream(ctx, http.MethodGet, "/directories/zip", url.Values{"path": {path}}, nil)
}

const bulkBytes = 1 << 20

var bulkBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bulkBytes) }}

// bulk is a body that goes in large pieces however it arrives, since each wakes the guest. Its reader is not closed.
type bulk struct{ io.Reader }

func (bulk) Close() error { return nil }

func (b bulk) WriteTo(w io.Writer) (int64, error) {
	pieces := bulkBuffers.Get().(*bufio.Writer)
	defer bulkBuffers.Put(pieces)
	defer pieces.Reset(nil)
	pieces.Reset(w)
	n, err := pieces.ReadFrom(b.Reader)
	if err != nil {
		return n, err
	}
	return n, pieces.Flush()
}

// WriteFile replaces a file. mode is octal, or empty for the default.
func (c *Client) WriteFile(ctx context.Context, path, mode string, content io.Reader) (api.FileInfo, error) {
	var info protocol.FileInfo
	err := c.exchange(ctx, http.MethodPut, "/files", url.Values{"path": {path}, "mode": {mode}}, bulk{content}, &info)
	return describe(info), err
}

// PlaceFile is WriteFile for a file that gets an owner even if it exists: the
// default user, if owner is empty.
func (c *Client) PlaceFile(ctx context.Context, path, mode, owner string, content io.Reader) error {
	return c.exchange(ctx, http.MethodPut, "/files/owned", url.Values{"path": {path}, "mode": {mode}, "owner": {owner}}, bulk{content}, nil)
}

// UnpackDirectory adds the entries of a tar file to a directory.
func (c *Client) UnpackDirectory(ctx context.Context, path, owner string, archive io.Reader) error {
	return c.exchange(ctx, http.MethodPut, "/directories/tar", url.Values{"path": {path}, "owner": {owner}}, bulk{archive}, nil)
}

// StatFile describes a file.
func (c *Client) StatFile(ctx context.Context, path string) (api.FileInfo, error) {
	var info protocol.FileInfo
	err := c.call(ctx, http.MethodGet, "/files/stat", url.Values{"path": {path}}, nil, &info)
	return describe(info), err
}

// DeleteFile removes a file, a symlink or an empty directory.
func (c *Client) DeleteFile(ctx context.Context, path string) error {
	return c.call(ctx, http.MethodDelete, "/files", url.Values{"path": {path}}, nil, nil)
}

// DeleteTree removes a path and all below it.
func (c *Client) DeleteTree(ctx context.Context, path string) error {
	return c.exchange(ctx, http.MethodDelete, "/files", url.Values{"path": {path}, "recursive": {"true"}}, nil, nil)
}

// ListDirectory describes up to limit entries whose names sort after a name.
func (c *Client) ListDirectory(ctx context.Context, path, after string, limit int) ([]api.FileInfo, error) {
	listing := listing[protocol.FileInfo, api.FileInfo]{limit: limit, describe: describe, entries: []api.FileInfo{}}
	query := url.Values{"path": {path}, "after": {after}, "limit": {strconv.Itoa(limit)}}
	err := c.call(ctx, http.MethodGet, "/directories", query, nil, &listing)
	return listing.entries, err
}

// listing counts entries as it decodes them: three bytes of JSON can make one.
type listing[Sent, Kept any] struct {
	limit    int
	describe func(Sent) Kept
	entries  []Kept
}

func (l *listing[Sent, Kept]) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		if len(l.entries) == l.limit {
			return errors.New("it has more entries than were asked for")
		}
		var entry Sent
		if err := decoder.Decode(&entry); err != nil {
			return err
		}
		l.entries = append(l.entries, l.describe(entry))
	}
	return nil
}

// MakeDirectory makes a directory and its parents.
func (c *Client) MakeDirectory(ctx context.Context, path, mode string) error {
	return c.call(ctx, http.MethodPut, "/directories", url.Values{"path": {path}, "mode": {mode}}, nil, nil)
}

// MakeSymlink makes a symlink.
func (c *Client) MakeSymlink(ctx context.Context, path, target string) error {
	return c.call(ctx, http.MethodPut, "/symlinks", url.Values{"path": {path}, "target": {target}}, nil, nil)
}

func describe(info protocol.FileInfo) api.FileInfo {
	kind, ok := map[uint32]string{
		syscall.S_IFREG: api.FileRegular, syscall.S_IFDIR: api.FileDirectory, syscall.S_IFLNK: api.FileSymlink,
	}[info.Mode&syscall.S_IFMT]
	if !ok {
		kind = api.FileOther
	}
	return api.FileInfo{
		Name: string(info.Name), Type: kind, Size: max(info.Size, 0), Mode: fmt.Sprintf("%04o", info.Mode&0o7777),
		ModifiedAt: info.Modified.Truncate(time.Microsecond), Target: info.Target,
	}
}
