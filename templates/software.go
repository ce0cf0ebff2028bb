package templates

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"strings"
)

// Software is a program that Debian lacks. It is installed by placing files:
// nothing of it is run.
type Software struct {
	Name     string    `json:"-"`
	Archives []Archive `json:"archives"`
	// Links maps the absolute paths of symbolic links to their targets.
	Links map[string]string `json:"links"`
	Files Files             `json:"files"`
}

// Archive is one pinned package. Exactly one of Conda and NPM is set, to its
// path below conda-forge or the npm registry.
type Archive struct {
	Conda string `json:"conda"`
	NPM   string `json:"npm"`
	// Checksum is written as its index has it: SHA-256 in hex for conda-forge,
	// and "sha512-" and Base64 for npm.
	Checksum string `json:"checksum"`
	// Paths maps files and directories of the package to absolute paths. The
	// longest match holds, and what none matches is left out.
	Paths map[string]string `json:"paths"`
}

// Digest returns a new hash of Checksum's kind, and the sum that it must give.
func (a Archive) Digest() (hash.Hash, []byte, error) {
	h := sha256.New()
	sum, err := hex.DecodeString(a.Checksum)
	if encoded, ok := strings.CutPrefix(a.Checksum, "sha512-"); ok {
		h = sha512.New()
		sum, err = base64.StdEncoding.DecodeString(encoded)
	}
	if err != nil || len(sum) != h.Size() {
		return nil, nil, fmt.Errorf("%q is not a checksum", a.Checksum)
	}
	return h, sum, nil
}

func loadSoftware(fsys fs.FS, name string) (Software, error) {
	s := Software{Name: name}
	if err := decode(fsys, "software/"+name+".json", &s); err != nil {
		return s, err
	}
	for _, archive := range s.Archives {
		if (archive.Conda == "") == (archive.NPM == "") || len(archive.Paths) == 0 {
			return s, errors.New("an archive needs paths, and exactly one of conda and npm")
		}
		if _, _, err := archive.Digest(); err != nil {
			return s, err
		}
	}
	return s, s.Files.read(fsys)
}
