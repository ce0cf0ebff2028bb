package client

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

// source is a local file or directory.
type source struct {
	path      string
	directory bool
	excluded  *patternmatcher.PatternMatcher
}

func openSource(path string, exclude []string) (source, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return source{}, err
	case info.Mode().IsRegular() && len(exclude) > 0:
		return source{}, fmt.Errorf("%s is a file, and exclude applies only to a directory; remove it", path)
	case info.Mode().IsRegular():
		return source{path: path}, nil
	case !info.IsDir():
		return source{}, fmt.Errorf("%s is %s; give a file or a directory", path, kindOf(info.Mode()))
	}
	s := source{directory: true}
	patterns, err := ignorefile.ReadAll(strings.NewReader(strings.Join(exclude, "\n")))
	if err == nil {
		s.excluded, err = patternmatcher.New(patterns)
	}
	if err != nil {
		return source{}, fmt.Errorf("exclude: %w; write patterns as in .dockerignore", err)
	}
	s.path, err = filepath.EvalSymlinks(path)
	return s, err
}

func kindOf(mode fs.FileMode) string {
	switch {
	case mode&fs.ModeSocket != 0:
		return "a socket"
	case mode&fs.ModeNamedPipe != 0:
		return "a named pipe"
	case mode&fs.ModeDevice != 0:
		return "a device"
	}
	return "a special file"
}

// write writes a file as it is, and a directory as a tar file that depends
// only on names, content, link targets and which files are executable.
func (s source) write(w io.Writer) error {
	if !s.directory {
		f, err := os.Open(s.path)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.Copy(w, f)
		return err
	}
	tw := tar.NewWriter(w)
	err := filepath.WalkDir(s.path, func(path string, entry fs.DirEntry, unreadable error) error {
		name, err := filepath.Rel(s.path, path)
		if err != nil || name == "." {
			return errors.Join(err, unreadable)
		}
		switch excluded, err := s.excluded.MatchesOrParentMatches(name); {
		case err != nil:
			return fmt.Errorf("exclude: %w; write patterns as in .dockerignore", err)
		case excluded && entry.IsDir() && !s.excluded.Exclusions():
			return fs.SkipDir
		case excluded:
			return nil // a later "!" pattern may take back something below it
		case unreadable != nil:
			return explainUnreadable(unreadable)
		case entry.Name() == ".terraform" || strings.HasSuffix(strings.TrimSuffix(name, ".backup"), ".tfstate"):
			// It would also change the hash with every apply.
			return fmt.Errorf(`%s is Terraform's own, and can hold secrets; exclude "**/.terraform", "**/*.tfstate*" and "**/*.tfvars", or choose a directory below`, path)
		}
		return pack(tw, path, filepath.ToSlash(name), entry.Type())
	})
	if err != nil {
		return err
	}
	return tw.Close()
}

func explainUnreadable(err error) error {
	return fmt.Errorf("%w; make it readable, or add it to exclude", err)
}

func pack(tw *tar.Writer, path, name string, kind fs.FileMode) error {
	header := &tar.Header{Name: name, Mode: 0o755, ModTime: time.Unix(0, 0), Format: tar.FormatPAX}
	switch kind {
	case fs.ModeDir:
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
		return tw.WriteHeader(header)
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		if err != nil {
			return explainUnreadable(err)
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, filepath.ToSlash(target)
		return tw.WriteHeader(header)
	case 0:
		return packFile(tw, path, header)
	}
	return fmt.Errorf("%s is %s, which cannot be copied; remove it, or add it to exclude", path, kindOf(kind))
}

func packFile(tw *tar.Writer, path string, header *tar.Header) error {
	f, err := os.Open(path)
	if err != nil {
		return explainUnreadable(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if !executable(f, info) {
		header.Mode = 0o644
	}
	if err := tw.WriteHeader(header); err != nil {
		return err
	}
	n, err := io.Copy(tw, f)
	if errors.Is(err, tar.ErrWriteTooLong) || err == nil && n < header.Size {
		return fmt.Errorf("%s changed while it was read; try again, or add it to exclude", path)
	}
	return err
}

// executable goes by content on Windows, which has no such bit.
func executable(f *os.File, info fs.FileInfo) bool {
	if runtime.GOOS != "windows" {
		return info.Mode()&0o100 != 0
	}
	start := make([]byte, 4)
	n, _ := f.ReadAt(start, 0) // a file that cannot be read fails when it is copied
	return strings.HasPrefix(string(start[:n]), "#!") || string(start) == "\x7fELF"
}
