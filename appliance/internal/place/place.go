// Package place puts declared files and directories into a guest.
package place

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
)

// File places f, which has passed its Check, at path, and makes the parents
// that are missing. upload is the host's copy of what f.SHA256 names, if it
// names anything. Of a directory, the spared paths and all below them are left
// out. The call can be repeated.
func File(ctx context.Context, client *agent.Client, path string, f api.File, upload string, spared ...string) error {
	var content io.Reader = bytes.NewReader(f.Inline())
	if f.SHA256 != "" {
		file, err := os.Open(upload)
		if err != nil {
			return fmt.Errorf("open the upload: %w", err)
		}
		defer file.Close()
		content = file
	}
	if f.Directory {
		if len(spared) > 0 {
			rest := without(content, path, spared)
			defer rest.Close()
			content = rest
		}
		return client.UnpackDirectory(ctx, path, f.Owner, content)
	}
	return client.PlaceFile(ctx, path, cmp.Or(f.Mode, "0644"), f.Owner, content)
}
