package place

import (
	"archive/tar"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
)

// without returns a tar file for dir that lacks what lies at or below the spared paths.
func without(archive io.Reader, dir string, spared []string) io.ReadCloser {
	rest, to := io.Pipe()
	go func() { to.CloseWithError(copyWithout(tar.NewWriter(to), tar.NewReader(archive), dir, spared)) }()
	return rest
}

func copyWithout(to *tar.Writer, from *tar.Reader, dir string, spared []string) error {
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		}
		if err != nil {
			return err
		}
		at := path.Join(dir, header.Name) + "/"
		if slices.ContainsFunc(spared, func(p string) bool { return strings.HasPrefix(at, p+"/") }) {
			continue
		}
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil {
			return err
		}
	}
}
