package image

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// maxManifests bounds a search, however the indexes nest or repeat.
const maxManifests = 64

// store holds content by digest: a registry's repository, or an OCI layout.
type store interface {
	manifest(context.Context, v1.Descriptor) (io.ReadCloser, error)
	blob(context.Context, v1.Descriptor) (io.ReadCloser, error)
}

// search collects the images that a guest can run.
type search struct {
	found     []candidate
	platforms []string // those passed over
	manifests int
}

// wants reports whether a guest can run images for p. Builders that assemble
// an image from files may leave the platform empty.
func (s *search) wants(p v1.Platform) bool {
	if (p.OS == "" || p.OS == "linux") && (p.Architecture == "" || p.Architecture == "amd64") {
		return true
	}
	// Attestations are listed as images for unknown/unknown.
	if name := p.OS + "/" + p.Architecture; p.OS != "unknown" && !slices.Contains(s.platforms, name) && len(s.platforms) < 16 {
		s.platforms = append(s.platforms, name)
	}
	return false
}

func (s *search) add(c candidate) {
	if s.wants(c.config.Platform) && !slices.ContainsFunc(s.found, func(f candidate) bool { return f.id == c.id }) {
		s.found = append(s.found, c)
	}
}

func (s *search) count() error {
	if s.manifests++; s.manifests > maxManifests {
		return fmt.Errorf("there are more than %d manifests to choose from", maxManifests)
	}
	return nil
}

// result returns what was found, and an error if that is nothing. Images that
// need newer CPUs (amd64/v2 and up) count only when there is no other.
func (s *search) result() ([]candidate, error) {
	baseline := slices.DeleteFunc(slices.Clone(s.found), func(c candidate) bool {
		return c.config.Variant != "" && c.config.Variant != "v1"
	})
	switch {
	case len(baseline) > 0:
		return baseline, nil
	case len(s.found) > 0:
		return s.found, nil
	case len(s.platforms) > 0:
		return nil, fmt.Errorf("the image is for %.300s, and only linux/amd64 is supported: build or pull it with --platform linux/amd64",
			strings.Join(s.platforms, ", "))
	}
	return nil, errors.New("there is no container image in it")
}

// walk searches an index, or takes a manifest's image.
func (s *search) walk(ctx context.Context, from store, document []byte) error {
	var doc struct {
		v1.Manifest
		Manifests []v1.Descriptor `json:"manifests"`
	}
	if err := json.Unmarshal(document, &doc); err != nil {
		return fmt.Errorf("parse manifest: %w", err)
	}
	if doc.SchemaVersion == 1 {
		return errors.New("the image is in Docker's obsolete schema 1: push it again with a current tool")
	}
	if kind := doc.Config.MediaType; kind == types.OCIConfigJSON || kind == types.DockerConfigJSON {
		return s.addManifest(ctx, from, doc.Manifest)
	}
	for _, d := range doc.Manifests {
		if !d.MediaType.IsIndex() && !d.MediaType.IsImage() || d.Platform != nil && !s.wants(*d.Platform) {
			continue
		}
		if err := s.count(); err != nil {
			return err
		}
		child, err := readVerified(ctx, from.manifest, d)
		if err != nil {
			return fmt.Errorf("manifest %s: %w", d.Digest, err)
		}
		first := len(s.found)
		if err := s.walk(ctx, from, child); err != nil {
			return err
		}
		// Often only the index gives the variant.
		if d.Platform != nil && d.Platform.Variant != "" && len(s.found) > first {
			s.found[first].config.Variant = d.Platform.Variant
		}
	}
	return nil
}

func (s *search) addManifest(ctx context.Context, from store, m v1.Manifest) error {
	c := candidate{id: m.Config.Digest.String()}
	data, err := readVerified(ctx, from.blob, m.Config)
	if err == nil {
		err = json.Unmarshal(data, &c.config)
	}
	if err != nil {
		return fmt.Errorf("the image's configuration: %w", err)
	}
	for _, d := range m.Layers {
		c.layers = append(c.layers, func(ctx context.Context) (io.ReadCloser, error) { return from.blob(ctx, d) })
	}
	s.add(c)
	return nil
}

func readVerified(ctx context.Context, open func(context.Context, v1.Descriptor) (io.ReadCloser, error), d v1.Descriptor) ([]byte, error) {
	sum, err := v1.Hasher(d.Digest.Algorithm)
	if err != nil {
		return nil, err
	}
	r, err := open(ctx, d)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := readDocument(io.TeeReader(r, sum))
	if err != nil {
		return nil, err
	}
	if hex.EncodeToString(sum.Sum(nil)) != d.Digest.Hex {
		return nil, fmt.Errorf("its content does not match the digest %s", d.Digest)
	}
	return data, nil
}

func readDocument(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxDocumentBytes+1))
	if len(data) > maxDocumentBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxDocumentBytes>>20)
	}
	return data, err
}
