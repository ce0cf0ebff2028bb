package image

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
)

const parallelLayers = 3

// config is what matters of an image's configuration.
type config struct {
	v1.Platform
	Config struct {
		Env        []string
		User       string
		WorkingDir string
	} `json:"config"`
	RootFS v1.RootFS `json:"rootfs"`
}

// candidate is an image whose layers have not been read yet.
type candidate struct {
	id     string // tells images apart, whatever their tags
	config config
	layers []opener
}

// opener opens one layer, which may be compressed.
type opener func(context.Context) (io.ReadCloser, error)

// save writes the image's layers into work, each checked against the digest
// that the configuration gives for it.
func (c candidate) save(ctx context.Context, work string) (*Image, error) {
	switch digests := len(c.config.RootFS.DiffIDs); {
	case len(c.layers) == 0:
		return nil, errors.New("the image has no layers")
	case len(c.layers) > MaxLayers:
		return nil, fmt.Errorf("the image has %d layers, and at most %d are supported", len(c.layers), MaxLayers)
	case len(c.layers) != digests:
		return nil, fmt.Errorf("the image has %d layers, but its configuration lists %d", len(c.layers), digests)
	}
	img := &Image{Env: map[string]string{}, User: c.config.Config.User, WorkDir: c.config.Config.WorkingDir}
	for _, pair := range c.config.Config.Env {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			img.Env[name] = value
		}
	}

	room := newQuota(MaxBytes)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLayers)
	for i, open := range c.layers {
		name := filepath.Join(work, fmt.Sprintf("layer-%d.tar", i+1))
		img.Layers = append(img.Layers, name)
		group.Go(func() error {
			err := writeFile(name, func(w io.Writer) error {
				return saveLayer(ctx, w, open, c.config.RootFS.DiffIDs[i], room)
			})
			if err != nil {
				return fmt.Errorf("layer %d of %d: %w", i+1, len(c.layers), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return img, nil
}

func saveLayer(ctx context.Context, w io.Writer, open opener, want v1.Hash, room *quota) error {
	sum, err := v1.Hasher(want.Algorithm)
	if err != nil {
		return err
	}
	r, err := open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	var size counter
	if err := room.expand(ctx, io.MultiWriter(w, sum, &size), r); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != want.Hex {
		return fmt.Errorf("its content does not match the digest %s", want)
	}
	// Some builders leave out tar's padding and end marker, without which a
	// layer looks truncated. The digest has shown that this one is whole.
	_, err = w.Write(make([]byte, -size&(tarBlock-1)+2*tarBlock))
	return err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
