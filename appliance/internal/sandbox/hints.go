package sandbox

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	// shebangBytes is how much of a script the kernel reads.
	shebangBytes = 256
	// maxHints and maxHintEntries bound the hints, and the search of one directory for them.
	maxHints       = 3
	maxHintEntries = 100_000
)

// scriptHints returns lines about the placed scripts that cannot run as they
// were saved. It looks at those that a failure or the commands mention.
func (j *job) scriptHints(failure string) string {
	w := j.record.Workspace
	mentions := strings.Join([]string{failure, w.SetupScript, w.StartCmd, w.ReadyCmd}, "\n")
	var hints []string
	for _, name := range slices.Sorted(maps.Keys(w.Files)) {
		readPlaced(name, w.Files[name], j.upload(w.Files[name]), func(name string, content io.Reader) {
			if len(hints) == maxHints || !strings.Contains(mentions, path.Base(name)) {
				return
			}
			if fault := shebangFault(content); fault != "" {
				hints = append(hints, fmt.Sprintf("\nFiles are placed byte for byte, and %.200q %s", name, fault))
			}
		})
	}
	return strings.Join(hints, "")
}

// readPlaced visits the regular files of one entry, as far as they can be read.
func readPlaced(name string, f api.File, upload string, visit func(name string, content io.Reader)) {
	if f.SHA256 == "" {
		visit(name, bytes.NewReader(f.Inline()))
		return
	}
	file, err := os.Open(upload)
	if err != nil {
		return
	}
	defer file.Close()
	if !f.Directory {
		visit(name, file)
		return
	}
	entries := tar.NewReader(file)
	for range maxHintEntries {
		header, err := entries.Next()
		if err != nil {
			return
		}
		if header.Typeflag == tar.TypeReg {
			visit(path.Join(name, header.Name), entries)
		}
	}
}

func shebangFault(content io.Reader) string {
	head, _ := io.ReadAll(io.LimitReader(content, shebangBytes)) // what cannot be read gets no hint
	line, _, _ := strings.Cut(string(head), "\n")
	switch {
	case strings.HasPrefix(line, "\xff\xfe#\x00!\x00"), strings.HasPrefix(line, "\xfe\xff\x00#\x00!"):
		return "is in UTF-16; save it as UTF-8"
	case strings.HasPrefix(line, "\ufeff#!"):
		return `has a byte-order mark before its "#!" line; save it as UTF-8 without one`
	case strings.HasPrefix(line, "#!") && strings.HasSuffix(line, "\r"):
		return `has Windows line endings (CRLF), which break its "#!" line; save it with LF`
	}
	return ""
}
