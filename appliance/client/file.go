package client

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Every call here wakes a paused sandbox. A relative path starts at the
// sandbox's working directory.

// ReadFile streams a file. The caller closes it. A transfer that is cut short
// ends in an error, never in io.EOF.
func (c *Client) ReadFile(ctx context.Context, ref, path string) (io.ReadCloser, error) {
	return c.open(ctx, request{method: http.MethodGet, path: sandboxPath(ref) + "/files", query: params("path", path)})
}

// ReadFileFrom is ReadFile that skips offset bytes, or all of a file that has no more.
func (c *Client) ReadFileFrom(ctx context.Context, ref, path string, offset int64) (io.ReadCloser, error) {
	query := params("path", path, "offset", strconv.FormatInt(offset, 10))
	return c.open(ctx, request{method: http.MethodGet, path: sandboxPath(ref) + "/files", query: query})
}

// ZipDirectory streams a directory as a zip archive whose entries are relative
// to it. The caller closes it. The guest writes the archive, so its entries'
// names and symlinks are not to be trusted.
func (c *Client) ZipDirectory(ctx context.Context, ref, path string) (io.ReadCloser, error) {
	return c.open(ctx, request{method: http.MethodGet, path: sandboxPath(ref) + "/directories/zip", query: params("path", path)})
}

// WriteFile replaces a file, whole or not at all, making its parent
// directories. mode is octal, such as "0755"; if it is empty, an existing file
// keeps its mode and a new one gets 0644. The file is on disk when it returns.
func (c *Client) WriteFile(ctx context.Context, ref, path, mode string, content io.Reader) (*api.FileInfo, error) {
	return call[api.FileInfo](ctx, c, request{
		method: http.MethodPut, path: sandboxPath(ref) + "/files", query: params("path", path, "mode", mode), stream: io.NopCloser(content),
	})
}

// StatFile describes a file, following symlinks.
func (c *Client) StatFile(ctx context.Context, ref, path string) (*api.FileInfo, error) {
	return call[api.FileInfo](ctx, c, request{method: http.MethodGet, path: sandboxPath(ref) + "/files/stat", query: params("path", path)})
}

// DeleteFile removes a file, a symlink or an empty directory.
func (c *Client) DeleteFile(ctx context.Context, ref, path string) error {
	return c.deleteFile(ctx, ref, path, false)
}

// DeleteTree removes a path and all below it.
func (c *Client) DeleteTree(ctx context.Context, ref, path string) error {
	return c.deleteFile(ctx, ref, path, true)
}

func (c *Client) deleteFile(ctx context.Context, ref, path string, recursive bool) error {
	query := params("path", path, "recursive", strconv.FormatBool(recursive))
	return c.do(ctx, request{method: http.MethodDelete, path: sandboxPath(ref) + "/files", query: query})
}

// ListDirectory returns a directory's entries, by name.
func (c *Client) ListDirectory(ctx context.Context, ref, path string) ([]api.FileInfo, error) {
	return list[api.FileInfo](ctx, c, sandboxPath(ref)+"/directories", params("path", path))
}

// DirectoryPage returns one page of ListDirectory, which a guest can make endless.
func (c *Client) DirectoryPage(ctx context.Context, ref, path, cursor string, limit int) (*api.Page[api.FileInfo], error) {
	return page[api.FileInfo](ctx, c, sandboxPath(ref)+"/directories", params("path", path), cursor, limit)
}

// MakeDirectory makes a directory and its parents, unless they exist. mode is
// octal and defaults to 0755.
func (c *Client) MakeDirectory(ctx context.Context, ref, path, mode string) error {
	return c.do(ctx, request{method: http.MethodPut, path: sandboxPath(ref) + "/directories", query: params("path", path, "mode", mode)})
}

// MakeSymlink makes path a symlink to target, replacing a file or symlink there.
func (c *Client) MakeSymlink(ctx context.Context, ref, path, target string) error {
	return c.do(ctx, request{method: http.MethodPut, path: sandboxPath(ref) + "/symlinks", query: params("path", path, "target", target)})
}
