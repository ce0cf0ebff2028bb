package template

import (
	"cmp"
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
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Upload returns the path of an upload that a request's field names, fetching it
// if this host lacks it, and starts its grace period anew. It writes to the store.
func (s *Service) Upload(ctx context.Context, team, sha256, field string) (hostPath string, err error) {
	return s.bringArchive(ctx, team, sha256, field, request)
}

func (s *Service) bringArchive(ctx context.Context, team, sum, field string, w waiter) (string, error) {
	_, err := s.Archive(ctx, team, sum)
	if err == nil {
		err = s.obtain(ctx, relative.archive(team, sum), "the upload "+sum[:12], w)
	}
	return s.dirs.archive(team, sum), blame(field, err)
}

// checkUpload is Upload for a transaction: it neither fetches nor writes to the store.
func (s *Service) checkUpload(ctx context.Context, team, sum, field string) error {
	_, err := s.findArchive(ctx, team, sum)
	return blame(field, err)
}

// blame makes a missing upload the fault of the field that names it.
func blame(field string, err error) error {
	switch {
	case api.HasCode(err, api.CodeNotFound) || api.HasCode(err, api.CodeInvalid):
		return api.Invalid(field, "names no upload; send the content first with PUT /v1/archives/SHA256")
	case errors.Is(err, errLost):
		return api.Invalid(field, "%v; send the content again with PUT /v1/archives/SHA256", err)
	}
	return err
}

// Archive describes an uploaded archive, and starts its grace period anew.
func (s *Service) Archive(ctx context.Context, team, sum string) (api.Archive, error) {
	if err := s.touchArchives(ctx, team, sum); err != nil {
		return api.Archive{}, err
	}
	return s.findArchive(ctx, team, sum)
}

// touchArchives keeps archives on record for archiveGrace. It comes before the
// look that finds them, so that no sweep falls between that and their use.
func (s *Service) touchArchives(ctx context.Context, team string, sums ...string) error {
	for _, sum := range sums {
		if s.Parcels == nil || api.CheckSHA256("sha256", sum) != nil {
			continue
		}
		// One that is here may have just lost its record.
		info, err := os.Stat(s.dirs.archive(team, sum))
		if err == nil {
			err = s.hold(ctx, archiveRecord(team, sum, info.Size(), store.Now()))
		} else {
			err = s.Store.TouchFile(ctx, relative.archive(team, sum))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findArchive takes one that cannot be fetched for missing, so that a client sends it again.
func (s *Service) findArchive(ctx context.Context, team, sum string) (api.Archive, error) {
	if err := api.CheckSHA256("sha256", sum); err != nil {
		return api.Archive{}, err
	}
	missing, name := api.Errorf(api.CodeNotFound, "no archive with that SHA-256 has been uploaded"), relative.archive(team, sum)
	switch info, err := os.Stat(s.dirs.of(name)); {
	case err == nil:
		return api.Archive{SHA256: sum, Size: info.Size()}, os.Chtimes(s.dirs.of(name), time.Time{}, time.Now())
	case !errors.Is(err, fs.ErrNotExist):
		return api.Archive{}, err
	case s.Parcels == nil:
		return api.Archive{}, missing
	}
	f, err := s.Store.TemplateFile(ctx, name)
	if err != nil || f == nil {
		return api.Archive{}, cmp.Or(err, missing)
	}
	if !f.Uploaded {
		if hosts, err := s.holders(ctx, name); err != nil || len(hosts) == 0 || !hosts[0].Live {
			return api.Archive{}, cmp.Or(err, missing)
		}
	}
	return api.Archive{SHA256: sum, Size: f.Size}, nil
}

// PutArchive keeps an archive, if its content has the SHA-256.
func (s *Service) PutArchive(ctx context.Context, team, sum string, content io.Reader) (api.Archive, error) {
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
	if err := f.Commit(); err != nil {
		return api.Archive{}, err
	}
	return api.Archive{SHA256: sum, Size: size}, s.hold(ctx, archiveRecord(team, sum, size, store.Now()))
}
