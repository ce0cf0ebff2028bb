package compat

import (
	"archive/zip"
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	// An archive passes through the host's temporary directory, because only its
	// end says which entries are symlinks.
	maxSpools   = 4
	maxZipBytes = 2 << 30
	// maxZipIndex bounds the list of entries, which is held in memory.
	maxZipIndex = 32 << 20
)

// file returns the sandbox and the path that a request is about.
func (c *call) file() (sandbox, name string, err error) {
	name = c.query.Get("path")
	if !path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", "", api.Invalid("path", "is not usable; give an absolute path with no .. in it")
	}
	sandbox, err = c.target()
	return sandbox, name, err
}

func (c *call) writeFile() error {
	sandbox, name, err := c.file()
	if err != nil {
		return err
	}
	info, err := c.client.WriteFile(c.ctx, sandbox, name, "", c.r.Body)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, object{"path": name, "size": info.Size})
}

func (c *call) readFile() error {
	sandbox, name, err := c.file()
	if err != nil {
		return err
	}
	switch format := c.query.Get("format"); format {
	case "":
	case "zip":
		// The vendor sends a regular file as it is.
		info, err := c.client.StatFile(c.ctx, sandbox, name)
		if err != nil {
			return err
		}
		if info.Type == api.FileDirectory {
			return c.sendDirectory(sandbox, name)
		}
	default:
		return api.Invalid("format", "%.40q is not a format; use zip, or leave it out", format)
	}
	content, err := c.client.ReadFile(c.ctx, sandbox, name)
	if err != nil {
		return err
	}
	defer content.Close()
	c.w.Header().Set("Content-Type", "application/octet-stream")
	_, err = io.Copy(c.w, content)
	abortOn(err)
	return nil
}

func (c *call) sendDirectory(sandbox, dir string) error {
	sb, err := c.client.GetSandbox(c.ctx, sandbox)
	if err != nil {
		return err
	}
	unlock, err := c.zipping.Lock(c.ctx, sb.ID)
	if err != nil {
		return err
	}
	defer unlock()
	select {
	case c.spools <- struct{}{}:
		defer func() { <-c.spools }()
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	archive, err := c.client.ZipDirectory(c.ctx, sb.ID, dir)
	if err != nil {
		return err
	}
	defer archive.Close()
	spool, err := os.CreateTemp("", "ingle-zip-")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	size, err := io.Copy(spool, io.LimitReader(archive, maxZipBytes+1))
	if err != nil {
		return err
	}
	entries, err := readIndex(spool, size)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/zip")
	abortOn(repack(c.w, entries, path.Base(path.Clean(dir))))
	return nil
}

var errZipTooLarge = api.Invalid("path", "makes an archive of over %d GiB, or one with too many files; download its parts, or use `ingle cp`", maxZipBytes>>30)

// readIndex returns the files and directories of an archive that a guest wrote.
func readIndex(archive io.ReaderAt, size int64) ([]*zip.File, error) {
	metered := &meteredReader{ReaderAt: archive, left: maxZipIndex}
	index, err := zip.NewReader(metered, size)
	if size > maxZipBytes || metered.left < 0 {
		return nil, errZipTooLarge
	}
	if err != nil {
		return nil, api.Errorf(api.CodeGuestFailed, "the sandbox sent a broken archive: %v", err)
	}
	metered.left = math.MaxInt64
	entries := slices.DeleteFunc(index.File, func(f *zip.File) bool { return f.Mode().Type()&^fs.ModeDir != 0 })
	unclaimed := uint64(size)
	for _, f := range entries {
		// Entries that share their data would each be sent with a copy of it.
		if f.CompressedSize64 > unclaimed {
			return nil, api.Errorf(api.CodeGuestFailed, "the sandbox sent a broken archive: its entries are larger than it is")
		}
		unclaimed -= f.CompressedSize64
		// A backslash separates names where the archive may be unpacked.
		parts := strings.FieldsFunc(f.Name, func(r rune) bool { return r == '/' || r == '\\' })
		if path.IsAbs(f.Name) || slices.Contains(parts, "..") {
			return nil, api.Errorf(api.CodeGuestFailed, "the archive's entry %.200q would lead out of its directory; rename that file", f.Name)
		}
	}
	return entries, nil
}

// repack writes entries below a directory, without compressing them again.
func repack(w io.Writer, entries []*zip.File, dir string) error {
	out, prefix := zip.NewWriter(w), ""
	if dir != "/" {
		prefix = dir + "/"
	}
	for _, f := range entries {
		const utf8Flag = 0x800
		f.Name = prefix + f.Name
		if !f.NonUTF8 {
			f.Flags |= utf8Flag
		}
		if err := out.Copy(f); err != nil {
			return err
		}
	}
	return out.Close()
}

// meteredReader fails once it has read its allowance.
type meteredReader struct {
	io.ReaderAt
	left int64
}

func (m *meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	if m.left -= int64(len(p)); m.left < 0 {
		return 0, errors.New("over the allowance")
	}
	return m.ReaderAt.ReadAt(p, offset)
}
