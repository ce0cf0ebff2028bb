// Package kmod loads kernel modules from a directory that depmod has indexed.
package kmod

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Load loads one module file. One that is loaded already is no error.
func Load(file string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	flags := 0
	if !strings.HasSuffix(file, ".ko") {
		flags = unix.MODULE_INIT_COMPRESSED_FILE
	}
	if err := unix.FinitModule(int(f.Fd()), "", flags); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("load %s: %w", filepath.Base(file), err)
	}
	return nil
}

// Probe loads the modules with a name or alias, after those that they need.
// It succeeds if any of them loads.
func Probe(dir, name string) error {
	modules, err := aliased(dir, name)
	if err != nil {
		return err
	}
	loaded := false
	for _, module := range modules {
		files, loadErr := Files(dir, module)
		for _, file := range files {
			if loadErr == nil {
				loadErr = Load(filepath.Join(dir, file))
			}
		}
		loaded = loaded || loadErr == nil
		err = errors.Join(err, loadErr)
	}
	if loaded {
		return nil
	}
	return err
}

// aliased returns the modules that have the alias, or else the name itself.
func aliased(dir, name string) ([]string, error) {
	index, err := os.ReadFile(filepath.Join(dir, "modules.alias"))
	if err != nil {
		return nil, err
	}
	var modules []string
	for line := range strings.Lines(string(index)) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == "alias" {
			if ok, _ := path.Match(words[1], name); ok || normal(words[1]) == normal(name) {
				modules = append(modules, words[2])
			}
		}
	}
	if len(modules) == 0 {
		modules = []string{name}
	}
	return modules, nil
}

// Files returns the files to load for a module, in order, relative to dir.
func Files(dir, module string) ([]string, error) {
	index, err := os.ReadFile(filepath.Join(dir, "modules.dep"))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(index)) {
		file, needs, _ := strings.Cut(line, ":")
		if name, _, _ := strings.Cut(path.Base(file), ".ko"); normal(name) == normal(module) {
			files := strings.Fields(needs)
			slices.Reverse(files)
			return append(files, file), nil
		}
	}
	return nil, fmt.Errorf("no module is named %s", module)
}

func normal(name string) string { return strings.ReplaceAll(name, "-", "_") }
