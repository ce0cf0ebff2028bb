package template

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

// Upload returns the path of an upload that a request's field names, and starts
// its grace period anew.
func (s *Service) Upload(ctx context.Context, team, sha256, field string) (hostPath string, err error) {
	_, err = s.Archive(ctx, team, sha256)
	if api.HasCode(err, api.CodeNotFound) || api.HasCode(err, api.CodeInvalid) {
		return "", api.Invalid(field, "names no upload; send the content first with PUT /v1/archives/SHA256")
	}
	return s.dirs.archive(team, sha256), err
}

// Archive describes an uploaded archive, and starts its grace period anew.
func (s *Service) Archive(_ context.Context, team, sum string) (api.Archive, error) {
	if err := api.CheckSHA256("sha256", sum); err != nil {
		return api.Archive{}, err
	}
	path := s.dirs.archive(team, sum)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return api.Archive{}, api.Errorf(api.CodeNotFound, "no archive with that SHA-256 has been uploaded")
	}
	if err != nil {
		return api.Archive{}, err
	}
	return api.Archive{SHA256: sum, Size: info.Size()}, os.Chtimes(path, time.Time{}, time.Now())
}

// PutArchive keeps an archive, if its content has the SHA-256.
func (s *Service) PutArchive(_ context.Context, team, sum string, content io.Reader) (api.Archive, error) {
	if err := api.CheckSHA256("sha256", sum); err != nil {
		return api.Archive{}, err
	}
	if err := os.MkdirAll(s.dirs.archives(), 0o700); err != nil {
		return api.Archive{}, err
	}
	f, err := atomicfile.Create(s.dirs.archive(team, sum), 0o400)
	if err != nil {
		return api.Archive{}, err
	}
	defer f.Abort()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(f, hash), content)
	if err != nil {
		return api.Archive{}, err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != sum {
		return api.Archive{}, api.Invalid("sha256", "the content has the SHA-256 %s; check that the file did not change, and send it again", got)
	}
	return api.Archive{SHA256: sum, Size: size}, f.Commit()
}
