package image

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/ingle-sh/ingle/appliance/api"
)

// PullOptions adjust Pull. The zero value is usable.
type PullOptions struct {
	// Transport carries every request, redirects and those for tokens included,
	// so it decides what a reference can make the host reach. The default
	// reaches anything, and honours the environment's proxy settings.
	Transport http.RoundTripper
	// Login, if set, goes to the reference's registry and to the token service
	// that this names, and nowhere else.
	Login *api.RegistryAuth
	// Progress is given a short phrase as each stage starts, one call at a time.
	Progress func(string)
}

// CheckReference reports whether ref is a well-formed OCI reference. It uses no
// network.
func CheckReference(ref string) error {
	_, err := parseReference(ref)
	return err
}

func parseReference(ref string) (name.Reference, error) {
	parsed, err := name.ParseReference(ref)
	// The parser lets URLs and file paths through, and those leave an empty or a
	// dotted part.
	odd := func(part string) bool { return strings.Trim(part, ".") == "" }
	if err != nil || slices.ContainsFunc(strings.Split(ref, "/"), odd) {
		// The reference is left out, as a mistaken one may hold a password.
		return nil, errors.New(`not an image reference: write it like "python:3.11" or "registry.example.com/team/image@sha256:DIGEST", ` +
			"with the repository in lower case and without a scheme or credentials")
	}
	return parsed, nil
}

// Pull downloads the linux/amd64 image that ref names into dir, and verifies
// its digests. The host's Docker credentials are never read.
func Pull(ctx context.Context, ref, dir string, opts PullOptions) (*Image, error) {
	parsed, err := parseReference(ref)
	if err != nil {
		return nil, err
	}
	return pull(ctx, parsed, dir, opts)
}

func pull(ctx context.Context, ref name.Reference, dir string, opts PullOptions) (*Image, error) {
	img, err := inWorkDir(dir, func(work string) (*Image, error) {
		progress := serialize(opts.Progress)
		progress("resolving " + ref.Name())
		c, err := resolve(ctx, ref, opts)
		if err != nil {
			return nil, err
		}
		for i, open := range c.layers {
			c.layers[i] = func(ctx context.Context) (io.ReadCloser, error) {
				progress(fmt.Sprintf("downloading layer %d of %d", i+1, len(c.layers)))
				return open(ctx)
			}
		}
		return c.save(ctx, work)
	})
	if err != nil {
		return nil, fmt.Errorf("pull %s: %w", ref.Name(), withoutPassword(explainRefusal(err, opts.Login), opts.Login))
	}
	return img, nil
}

func resolve(ctx context.Context, ref name.Reference, opts PullOptions) (candidate, error) {
	auth, carrier := authn.Anonymous, cmp.Or(opts.Transport, remote.DefaultTransport)
	if opts.Login != nil {
		auth, carrier = &authn.Basic{Username: opts.Login.Username, Password: string(opts.Login.Password)}, encryptedOnly{carrier}
	}
	puller, err := remote.NewPuller(remote.WithAuth(auth), remote.WithTransport(carrier), remote.WithUserAgent("ingle"))
	if err != nil {
		return candidate{}, err
	}
	top, err := puller.Get(ctx, ref)
	if err != nil {
		return candidate{}, err
	}
	var s search
	if err := s.walk(ctx, repository{puller, ref.Context()}, top.Manifest); err != nil {
		return candidate{}, err
	}
	found, err := s.result()
	if err != nil {
		return candidate{}, err
	}
	return found[0], nil // of an index's equal matches, OCI asks for the first
}

func explainRefusal(err error, login *api.RegistryAuth) error {
	refusal, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return err
	}
	switch refusal.StatusCode {
	case http.StatusNotFound:
		if refusal.Request != nil && strings.Contains(refusal.Request.URL.Path, "/blobs/") {
			return err
		}
		return fmt.Errorf("the registry has no such image; check its name and tag: %w", err)
	case http.StatusUnauthorized, http.StatusForbidden:
		if login != nil {
			return fmt.Errorf("the registry refused the login of %s; check registry_auth, and that the image exists and this user may pull it: %w", login.Username, err)
		}
		return fmt.Errorf("the image does not exist or is private; check its name, or log in with registry_auth: %w", err)
	}
	return err
}

// repository is a store in a registry. The client verifies what it reads, and
// the URLs that a descriptor may list are not followed.
type repository struct {
	puller *remote.Puller
	name   name.Repository
}

func (r repository) manifest(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	got, err := r.puller.Get(ctx, r.name.Digest(d.Digest.String()))
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(got.Manifest)), nil
}

func (r repository) blob(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	layer, err := r.puller.Layer(ctx, r.name.Digest(d.Digest.String()))
	if err != nil {
		return nil, err
	}
	body, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	return &declared{body, d.Size}, nil
}

// declared keeps a registry from sending without end.
type declared struct {
	io.ReadCloser
	left int64
}

func (d *declared) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if d.left -= int64(n); d.left < 0 {
		return 0, errors.New("the registry sent more than the manifest declares")
	}
	return n, err
}

// serialize returns progress made safe to call from several goroutines, and
// when it is nil.
func serialize(progress func(string)) func(string) {
	var mu sync.Mutex
	return func(message string) {
		if progress != nil {
			mu.Lock()
			defer mu.Unlock()
			progress(message)
		}
	}
}
