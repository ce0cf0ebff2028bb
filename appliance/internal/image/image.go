// Package image gets the layers of a template's root file system from a
// registry, an archive or a Debian mirror.
//
// Every source takes a directory of the caller's, writes only below it and
// under names of its own, and leaves nothing there when it fails. The caller
// removes the directory once package rootfs has flattened the layers.
package image

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Limits on what a source accepts.
const (
	// MaxBytes bounds an archive once decompressed and, apart from that, all
	// of an image's layers.
	MaxBytes  = 64 << 30
	MaxLayers = 256

	maxDocumentBytes = 4 << 20 // an index, a manifest or a configuration
)

// Image is a root file system, and the defaults of what runs in it.
type Image struct {
	// Layers are the paths of uncompressed tar files, lowest first. They must
	// not be written to: one may be a hard link to the source.
	Layers []string
	// Env, User and WorkDir are the image's ENV, USER and WORKDIR, unchecked.
	Env           map[string]string
	User, WorkDir string
}

// inWorkDir calls fill with the absolute path of a new directory in dir, and
// removes that directory if fill fails.
func inWorkDir(dir string, fill func(work string) (*Image, error)) (*Image, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	work, err := os.MkdirTemp(dir, ".image-")
	if err != nil {
		return nil, fmt.Errorf("make a directory for the image: %w", err)
	}
	img, err := fill(work)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(work))
	}
	return img, nil
}
