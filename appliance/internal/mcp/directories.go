package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const (
	// maxArchiveBytes, in base64, is well within what clients take in one message.
	maxArchiveBytes = 4 << 20
	archiveType     = "application/zip"
	// An archive's URI has its sandbox between these, and its path after them.
	archivePrefix = "ingle://sandboxes/"
	archiveRoute  = "/directories/zip"
)

func directoryTools() []tool {
	return []tool{
		define(tool{
			name: "list_directory", title: "List a directory", effect: adds, idempotent: true, onSandbox: true, tokens: true,
			description: "List a directory's entries, by name. Wakes a paused sandbox.",
		}, listDirectory),
		define(tool{
			name: "download_directory", title: "Download a directory", effect: adds, idempotent: true, onSandbox: true, tokens: true,
			description: "Give a link to a directory as a zip archive of up to 4 MiB: a resource for the user's application to fetch. " +
				"To look at files yourself, use list_directory and read_file. Wakes a paused sandbox.",
		}, downloadDirectory),
	}
}

type listDirectoryInput struct {
	pathInput
	paging
}

func listDirectory(ctx context.Context, c *call, in listDirectoryInput) (page[api.FileInfo], error) {
	return pageFrom(in.paging, func(limit int) (*api.Page[api.FileInfo], error) {
		return c.DirectoryPage(ctx, c.sandbox, in.Path, in.Cursor, limit)
	})
}

type downloadOutput struct {
	URI  string `json:"uri" jsonschema:"A resource that holds the directory as it is when the resource is read"`
	Size int64  `json:"size" jsonschema:"Of the archive now, in bytes"`
}

// downloadDirectory measures the archive, so that the model hears of one that cannot be fetched.
func downloadDirectory(ctx context.Context, c *call, in pathInput) (downloadOutput, error) {
	size, err := copyArchive(ctx, c.Client, c.sandbox, in.Path, io.Discard)
	if err != nil {
		return downloadOutput{}, err
	}
	// A URI template has no "+" for a space.
	uri := archivePrefix + c.sandbox + archiveRoute + "?path=" + strings.ReplaceAll(url.QueryEscape(in.Path), "+", "%20")
	_, base := path.Split(path.Clean("/" + in.Path))
	c.attached = append(c.attached, &sdk.ResourceLink{URI: uri, Name: cmp.Or(base, "directory") + ".zip", MIMEType: archiveType, Size: &size})
	return downloadOutput{URI: uri, Size: size}, nil
}

func copyArchive(ctx context.Context, c *client.Client, sandbox, dir string, to io.Writer) (int64, error) {
	archive, err := c.ZipDirectory(ctx, sandbox, dir)
	if err != nil {
		return 0, err
	}
	defer archive.Close()
	size, err := io.Copy(to, io.LimitReader(archive, maxArchiveBytes+1))
	switch {
	case err != nil:
		return 0, fmt.Errorf("read the archive: %w", err)
	case size > maxArchiveBytes:
		return 0, api.Errorf(api.CodeTooLarge, "the archive is over %d MiB; choose a smaller directory, or have the user run ingle cp", maxArchiveBytes>>20)
	}
	return size, nil
}

func archiveTemplate() *sdk.ResourceTemplate {
	return &sdk.ResourceTemplate{
		Name: "directory", Title: "A directory as a zip archive", MIMEType: archiveType,
		URITemplate: archivePrefix + "{sandbox}" + archiveRoute + "{?path}",
		Description: "Up to 4 MiB. Reading it wakes a paused sandbox. The sandbox writes it, so do not trust its names or its symlinks.",
	}
}

func readArchive(ctx context.Context, req *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
	uri := req.Params.URI
	sandbox, rawQuery, _ := strings.Cut(strings.TrimPrefix(uri, archivePrefix), archiveRoute+"?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil || checkRef(argSandbox, sandbox) != nil {
		return nil, sdk.ResourceNotFoundError(uri)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var archive bytes.Buffer
	c, err := callerOf(ctx).connect(ctx)
	if err == nil {
		_, err = copyArchive(ctx, c, sandbox, query.Get("path"), &archive)
	}
	switch {
	case api.HasCode(err, api.CodeNotFound) || api.HasCode(err, api.CodeFileNotFound):
		return nil, sdk.ResourceNotFoundError(uri)
	case err != nil:
		return nil, errors.New(explain(err))
	}
	return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: uri, MIMEType: archiveType, Blob: archive.Bytes()}}}, nil
}
