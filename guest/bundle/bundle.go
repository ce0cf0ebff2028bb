// Package bundle describes the files that every guest boots from.
package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// The files of a bundle.
const (
	KernelFile   = "vmlinux"
	InitrdFile   = "initrd"
	ModulesFile  = "modules.img"
	ManifestFile = "bundle.json"
)

// Format is the version of the manifest.
const Format = 1

// Manifest identifies a bundle.
type Manifest struct {
	Format        int    `json:"format"`
	KernelRelease string `json:"kernel_release"`
	// Protocol is the version that the agent speaks.
	Protocol int `json:"protocol"`
	// SHA256 has the digest of each file but the manifest.
	SHA256 map[string]string `json:"sha256"`
}

// Files lists the files that a manifest covers.
func Files() []string { return []string{KernelFile, InitrdFile, ModulesFile} }

// Bundle is a directory with a manifest.
type Bundle struct {
	Dir string
	Manifest
}

// Open reads a bundle's manifest.
func Open(dir string) (Bundle, error) {
	b := Bundle{Dir: dir}
	raw, err := os.ReadFile(b.Path(ManifestFile))
	if err != nil {
		return b, err
	}
	if err := json.Unmarshal(raw, &b.Manifest); err != nil {
		return b, fmt.Errorf("read %s: %w", b.Path(ManifestFile), err)
	}
	if b.Format != Format {
		return b, fmt.Errorf("the guest bundle in %s has format %d, and this program reads format %d", dir, b.Format, Format)
	}
	return b, nil
}

// Path returns the path of one of the bundle's files.
func (b Bundle) Path(file string) string { return filepath.Join(b.Dir, file) }

// ID is the same for bundles with the same content.
func (b Bundle) ID() string {
	sum := sha256.New()
	for _, file := range Files() {
		fmt.Fprintln(sum, b.SHA256[file])
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// Verify checks the files against the manifest.
func (b Bundle) Verify() error {
	for _, file := range Files() {
		sum, err := Digest(b.Path(file))
		if err != nil {
			return err
		}
		if sum != b.SHA256[file] {
			return fmt.Errorf("%s does not match its checksum; install it again", b.Path(file))
		}
	}
	return nil
}

// Digest returns a file's SHA-256 in hex.
func Digest(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}
