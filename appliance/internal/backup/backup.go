// Package backup writes and reads the archive of an installation: a gzipped tar
// that starts with a manifest, and may be encrypted with age.
package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"filippo.io/age"
)

// Format is the version of the archive's layout and manifest.
const Format = 1

const manifestFile = "backup.json"

// Manifest describes a backup.
type Manifest struct {
	Format         int       `json:"format"`
	CreatedAt      time.Time `json:"created_at"`
	Release        string    `json:"release"`
	InstallationID string    `json:"installation_id"`
	// MasterKeyID is the key that the database's values are under.
	MasterKeyID string          `json:"master_key_id"`
	Files       map[string]File `json:"files"`
}

// File describes one of a backup's files.
type File struct {
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Write writes an archive of files, by name, and completes m. With recipients,
// only they can read it.
func Write(ctx context.Context, w io.Writer, m *Manifest, files map[string]io.ReadSeeker, recipients []age.Recipient) (err error) {
	m.Format, m.Files = Format, map[string]File{}
	for name, content := range files {
		if m.Files[name], err = transfer(ctx, io.Discard, content); err != nil {
			return err
		}
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
	}
	manifest, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	seal := func() error { return nil }
	if len(recipients) > 0 {
		encrypted, err := age.Encrypt(w, recipients...)
		if err != nil {
			return err
		}
		w, seal = encrypted, encrypted.Close
	}
	buffered := bufio.NewWriter(w)
	zipped, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(zipped)
	add := func(name string, size int64, content io.Reader) error {
		err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: m.CreatedAt})
		if err == nil {
			_, err = transfer(ctx, archive, content)
		}
		return err
	}
	if err := add(manifestFile, int64(len(manifest)), bytes.NewReader(manifest)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := add(name, m.Files[name].Size, files[name]); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close(), buffered.Flush(), seal())
}

// transfer copies until ctx ends, and describes what it copied.
func transfer(ctx context.Context, to io.Writer, from io.Reader) (File, error) {
	sum, size := sha256.New(), int64(0)
	for ctx.Err() == nil {
		n, err := io.CopyN(io.MultiWriter(to, sum), from, 8<<20)
		if size += n; errors.Is(err, io.EOF) {
			return File{Size: size, SHA256: fmt.Sprintf("%x", sum.Sum(nil))}, nil
		} else if err != nil {
			return File{}, err
		}
	}
	return File{}, ctx.Err()
}

// Extract writes an archive's files into dir, which is empty. Unless it fails,
// they are on disk and are exactly those of the manifest.
func Extract(ctx context.Context, r io.Reader, identities []age.Identity, dir string) (*Manifest, error) {
	r, err := decrypt(r, identities)
	if err != nil {
		return nil, err
	}
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, damaged(err)
	}
	archive := tar.NewReader(zipped)
	m, err := readManifest(archive)
	if err != nil {
		return nil, err
	}
	for range m.Files {
		header, err := archive.Next()
		if err != nil {
			return nil, damaged(err)
		}
		want, listed := m.Files[header.Name]
		if !listed || header.Name != filepath.Base(header.Name) || header.Size != want.Size {
			return nil, damaged(fmt.Errorf("%.80q is not as its manifest says", header.Name))
		}
		if err := extractFile(ctx, archive, filepath.Join(dir, header.Name), want); err != nil {
			return nil, err
		}
	}
	// The manifest's own checksum is gzip's, at the very end.
	if _, err := transfer(ctx, io.Discard, zipped); err != nil {
		return nil, damaged(err)
	}
	return m, nil
}

func decrypt(r io.Reader, identities []age.Identity) (io.Reader, error) {
	const magic = "age-encryption.org/"
	buffered := bufio.NewReader(r)
	if head, _ := buffered.Peek(len(magic)); string(head) != magic { // an error comes again at the next read
		return buffered, nil
	}
	if len(identities) == 0 {
		return nil, errors.New("the backup is encrypted; name the file with its private key in --identity")
	}
	plain, err := age.Decrypt(buffered, identities...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, errors.New("the backup was not encrypted to any key in --identity; use the one whose public key was given to --encrypt-to")
	}
	return plain, damaged(err)
}

func readManifest(archive *tar.Reader) (*Manifest, error) {
	header, err := archive.Next()
	if err != nil {
		return nil, damaged(err)
	}
	if header.Name != manifestFile {
		return nil, damaged(errors.New("it does not start with " + manifestFile))
	}
	m := &Manifest{}
	err = json.NewDecoder(io.LimitReader(archive, 1<<20)).Decode(m)
	if m.Format > Format {
		return nil, fmt.Errorf("the backup has format %d, and this release knows up to %d; restore it with a newer release", m.Format, Format)
	}
	if err == nil && m.Format != Format {
		err = errors.New("its manifest has no format")
	}
	return m, damaged(err)
}

func extractFile(ctx context.Context, content io.Reader, path string, want File) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	got, err := transfer(ctx, f, content)
	if err == nil && got != want {
		err = fmt.Errorf("%q does not match its checksum", filepath.Base(path))
	}
	return errors.Join(damaged(err), f.Sync(), f.Close())
}

// damaged puts an error down to the archive, unless it is the host's or the caller's.
func damaged(err error) error {
	if _, local := errors.AsType[*fs.PathError](err); err == nil || local || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("this is not a backup, or it is damaged (%w); use another copy of what `ingle backup` wrote", err)
}
