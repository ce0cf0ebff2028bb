package main

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/ingle-sh/ingle/appliance/internal/image"
	"github.com/ingle-sh/ingle/appliance/internal/rootfs"
	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/guest/bundle"
	"github.com/ingle-sh/ingle/templates"
)

// Where the lab has what the harness finds in the checkout and the cache.
const (
	labBin   = "/opt/ingle/bin"
	labCache = "/opt/ingle/cache"
)

func among(programs []string, name string) bool {
	return slices.ContainsFunc(programs, func(path string) bool { return filepath.Base(path) == name })
}

// buildRoot makes the lab's root image: Debian, with all that the tests need on top.
func buildRoot(ctx context.Context, dir string, programs []string) (string, error) {
	system := templates.Builtin{Debian: templates.Debian{Suite: "bookworm", Packages: []string{"ca-certificates", "e2fsprogs", "git"}}}
	if among(programs, "bench.test") {
		system.Debian.Packages = append(system.Debian.Packages, "xfsprogs")
	}
	if among(programs, "fleet.test") {
		weed, err := exec.LookPath("weed")
		if err != nil {
			return "", err
		}
		system.Debian.Packages, programs = append(system.Debian.Packages, "postgresql-15", "openssh-client"), append(programs, weed)
	}
	base := harness.Cached(fmt.Sprintf("lab-%.4x.tar", sha256.Sum256(fmt.Append(nil, system.Debian))))
	if _, err := os.Stat(base); err != nil {
		log.Printf("building the lab's system from Debian into %s", base)
		if err := (image.Builtins{Mirrors: image.Mirrors{Debian: os.Getenv("DEBIAN_MIRROR")}}).Export(ctx, system, base, io.Discard); err != nil {
			return "", err
		}
	}
	files, err := payload(programs)
	if err != nil {
		return "", err
	}
	layer, root := filepath.Join(dir, "payload.tar"), filepath.Join(dir, "root.img")
	if err := writeLayer(layer, files); err != nil {
		return "", err
	}
	return root, rootfs.Build(ctx, root, []string{base, layer})
}

// payload maps paths in the lab to the files here.
func payload(programs []string) (map[string]string, error) {
	terraform, err := harness.FindTerraform()
	firecracker, err2 := exec.LookPath("firecracker")
	jailer, err3 := exec.LookPath("jailer")
	files := map[string]string{}
	for _, path := range append([]string{terraform, firecracker, jailer}, programs...) {
		files["/usr/local/bin/"+filepath.Base(path)] = path
	}
	built := []string{"ingle", "terraform-provider-ingle", "guest/" + bundle.ManifestFile}
	for _, name := range bundle.Files() {
		built = append(built, "guest/"+name)
	}
	for _, name := range built {
		files[labBin+"/"+name] = harness.Bin(name)
	}
	for _, name := range []string{"busybox/bin/busybox", "builtin/code-interpreter.tar"} {
		files[labCache+"/"+name] = harness.Cached(name)
	}
	return files, errors.Join(err, err2, err3)
}

func writeLayer(path string, files map[string]string) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	defer out.Close()
	w := tar.NewWriter(out)
	for name, source := range files {
		if err := addFile(w, name, source); err != nil {
			return err
		}
	}
	return errors.Join(w.Close(), out.Close())
}

func addFile(w *tar.Writer, name, source string) error {
	f, err := os.Open(source)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: info.Size(), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(w, f)
	return err
}
