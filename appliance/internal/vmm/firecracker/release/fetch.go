package release

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

const (
	// maxArchiveBytes is several times the size of a release.
	maxArchiveBytes = 128 << 20
	downloadTimeout = 15 * time.Minute
)

// fetch returns the verified archive. It is held in memory, so that what is
// unpacked is what was verified even if a local file changes meanwhile.
func (r Release) fetch(ctx context.Context, source string) (*bytes.Reader, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	body, err := open(ctx, cmp.Or(source, r.URL))
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxArchiveBytes+1))
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, fmt.Errorf("read archive: %w", err)
	}
	if len(data) > maxArchiveBytes {
		return nil, fmt.Errorf("the archive is larger than %d MiB, so it is not a Firecracker release", maxArchiveBytes>>20)
	}
	sum := sha256.Sum256(data)
	if got := hex.EncodeToString(sum[:]); !strings.EqualFold(got, r.SHA256) {
		return nil, fmt.Errorf("the archive's SHA-256 is %s, not %s: it is damaged, or is not firecracker-v%s-x86_64.tgz", got, r.SHA256, r.Version)
	}
	return bytes.NewReader(data), nil
}

func open(ctx context.Context, source string) (io.ReadCloser, error) {
	scheme, _, isURL := strings.Cut(source, "://")
	if !isURL {
		return os.Open(source)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil || !strings.EqualFold(scheme, "http") && !strings.EqualFold(scheme, "https") {
		return nil, errors.New("the source must be an http or https URL, or the path of a file")
	}
	// Otherwise the client would decompress an archive that a server labels with
	// Content-Encoding: gzip, and the checksum would not match.
	req.Header.Set("Accept-Encoding", "identity")
	const fix = "copy the archive to this host and install from that file"
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, fmt.Errorf("download: %w; if it cannot be reached from here, %s", err, fix)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("download %s: %s; check the URL, or %s", req.URL.Redacted(), resp.Status, fix), resp.Body.Close())
	}
	return resp.Body, nil
}
