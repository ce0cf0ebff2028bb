// Command assemble makes a guest bundle from an unpacked Debian kernel package
// and the init program.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ingle-sh/ingle/guest/bundle"
	"github.com/ingle-sh/ingle/guest/protocol"
)

func main() {
	kernel := flag.String("kernel", "", "`directory` with the package's boot and lib/modules")
	initPath := flag.String("init", "", "the ingle-init `program`")
	out := flag.String("out", "", "`directory` to write the bundle to")
	flag.Parse()
	log.SetFlags(0)
	if err := assemble(*kernel, *initPath, bundle.Bundle{Dir: *out}); err != nil {
		log.Fatalf("assemble: %v", err)
	}
}

func assemble(kernelDir, initPath string, b bundle.Bundle) error {
	images, err := filepath.Glob(filepath.Join(kernelDir, "boot", "vmlinuz-*"))
	if err != nil || len(images) != 1 {
		return fmt.Errorf("%s/boot must hold exactly one vmlinuz", kernelDir)
	}
	release := strings.TrimPrefix(filepath.Base(images[0]), "vmlinuz-")
	modulesDir := filepath.Join(kernelDir, "lib", "modules", release)
	if err := errors.Join(os.RemoveAll(b.Dir), os.MkdirAll(b.Dir, 0o755)); err != nil {
		return err
	}
	if err := run("depmod", "-b", kernelDir, release); err != nil {
		return err
	}
	err = errors.Join(
		writeKernel(b.Path(bundle.KernelFile), images[0]),
		writeInitrd(b.Path(bundle.InitrdFile), initPath, modulesDir),
		run("mke2fs", "-q", "-t", "ext4", "-b", "4096", "-m", "0", "-O", "^has_journal,^resize_inode", "-N", "2048",
			"-L", protocol.ModulesLabel, "-d", modulesDir, b.Path(bundle.ModulesFile), "40M"),
	)
	if err != nil {
		return err
	}

	b.Manifest = bundle.Manifest{Format: bundle.Format, KernelRelease: release, Protocol: protocol.Version, SHA256: map[string]string{}}
	for _, file := range bundle.Files() {
		if b.SHA256[file], err = bundle.Digest(b.Path(file)); err != nil {
			return err
		}
	}
	manifest, err := json.MarshalIndent(b.Manifest, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(b.Path(bundle.ManifestFile), append(manifest, '\n'), 0o644)
}

func run(name string, args ...string) error {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, bytes.TrimSpace(out))
	}
	return nil
}
