package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavaliergopher/cpio"
	"github.com/ulikunitz/xz"

	"github.com/ingle-sh/ingle/guest/internal/kmod"
)

// bootModules are needed to reach the drive that holds the others.
var bootModules = []string{"virtio_mmio", "virtio_blk", "virtio_net", "overlay"}

// writeInitrd compresses nothing, since that would slow every cold boot.
func writeInitrd(dst, initPath, modulesDir string) error {
	var archive bytes.Buffer
	w := cpio.NewWriter(&archive)
	add := func(name string, mode cpio.FileMode, content []byte) error {
		if err := w.WriteHeader(&cpio.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err := w.Write(content)
		return err
	}

	program, err := os.ReadFile(initPath)
	if err != nil {
		return err
	}
	if err := add("init", cpio.TypeReg|0o755, program); err != nil {
		return err
	}
	if err := add("modules", cpio.TypeDir|0o755, nil); err != nil {
		return err
	}
	files, err := loadOrder(modulesDir)
	if err != nil {
		return err
	}
	for i, file := range files {
		module, err := readModule(filepath.Join(modulesDir, file))
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		name := fmt.Sprintf("modules/%02d-%s", i, strings.TrimSuffix(filepath.Base(file), ".xz"))
		if err := add(name, cpio.TypeReg|0o644, module); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(dst, archive.Bytes(), 0o644)
}

func loadOrder(modulesDir string) ([]string, error) {
	var order []string
	for _, module := range bootModules {
		files, err := kmod.Files(modulesDir, module)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if !slices.Contains(order, file) {
				order = append(order, file)
			}
		}
	}
	return order, nil
}

func readModule(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil || !strings.HasSuffix(path, ".xz") {
		return content, err
	}
	r, err := xz.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
