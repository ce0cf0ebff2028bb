package image

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/ingle-sh/ingle/templates"
)

// maxDownloadBytes keeps a mirror from sending without end.
const maxDownloadBytes = 1 << 30

// Mirrors are the URLs that the built-in templates' packages come from. Each
// defaults to the public one.
type Mirrors struct {
	Debian string
	// Conda is a mirror of the channel conda-forge, and NPM an npm registry. They
	// may hold a user and password, since no sandbox learns them. To keep those off
	// a command line, INGLE_CONDA_MIRROR and INGLE_NPM_MIRROR stand in for empty ones.
	Conda, NPM string
}

// locate returns the URL of an archive, and the flag that changes it.
func (m Mirrors) locate(archive templates.Archive) (*url.URL, string, error) {
	flag, mirror, public, file := "--npm-mirror", cmp.Or(m.NPM, os.Getenv("INGLE_NPM_MIRROR")), "https://registry.npmjs.org", archive.NPM
	if archive.Conda != "" {
		flag, mirror, public, file = "--conda-mirror", cmp.Or(m.Conda, os.Getenv("INGLE_CONDA_MIRROR")), "https://conda.anaconda.org/conda-forge", archive.Conda
	}
	u, err := url.Parse(cmp.Or(mirror, public))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" {
		return nil, flag, fmt.Errorf("%s must be a URL such as %q", flag, public)
	}
	return u.JoinPath(file), flag, nil
}

// download writes an archive to dst, and fails unless its checksum is right.
func (b Builtins) download(ctx context.Context, archive templates.Archive, dst string) error {
	sum, want, err := archive.Digest()
	if err != nil {
		return err
	}
	u, flag, err := b.Mirrors.locate(archive)
	if err != nil {
		return err
	}
	err = writeFile(dst, func(w io.Writer) error { return b.get(ctx, u, io.MultiWriter(w, sum)) })
	if err == nil && !bytes.Equal(sum.Sum(nil), want) {
		err = errors.New("its content does not match the pinned checksum")
	}
	if err == nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	// Mirrors take tokens as the user's name too, so that is left out as well.
	u.User = nil
	return fmt.Errorf("download %s: %w\nTo fix this, set %s to a mirror that has the file, or %s", u, err, flag, exportAdvice)
}

func (b Builtins) get(ctx context.Context, u *url.URL, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return err
	}
	// Otherwise a server that labels a .tgz as encoded would have it decompressed.
	request.Header.Set("Accept-Encoding", "identity")
	request.Header.Set("User-Agent", "ingle")
	response, err := (&http.Client{Transport: b.Pull.Transport}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	_, err = io.Copy(w, io.LimitReader(response.Body, maxDownloadBytes))
	return err
}
