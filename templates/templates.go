// Package templates holds the built-in sandbox templates. Each is one JSON
// file in this directory, named after the template.
package templates

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// format is the version of the files' layout.
const format = 1

//go:embed *.json
var files embed.FS

// Builtin is a built-in template. Image and Debian are two ways to much the
// same root: one for hosts that reach a container registry, and one for those
// that reach a Debian mirror.
type Builtin struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Image is an OCI reference.
	Image  string `json:"image"`
	Debian Debian `json:"debian"`
	// Env overrides the environment of whichever source is used.
	Env map[string]string `json:"env"`
}

// Debian describes a minimal Debian system.
type Debian struct {
	// Suite is a release, such as "bookworm".
	Suite string `json:"suite"`
	// Packages are installed besides apt and those that Debian requires.
	Packages []string `json:"packages"`
}

// All returns the built-in templates in the order of their file names. The
// caller may change what it gets.
func All() []Builtin {
	all, err := load(files)
	if err != nil {
		panic(err) // the files are compiled in, and the tests load them
	}
	return all
}

// Lookup returns the built-in template with the name.
func Lookup(name string) (Builtin, bool) {
	all := All()
	i := slices.IndexFunc(all, func(t Builtin) bool { return t.Name == name })
	if i < 0 {
		return Builtin{}, false
	}
	return all[i], true
}

func load(fsys fs.FS) ([]Builtin, error) {
	names, err := fs.Glob(fsys, "*.json")
	if err != nil {
		return nil, err
	}
	all := make([]Builtin, len(names))
	for i, name := range names {
		if all[i], err = loadFile(fsys, name); err != nil {
			return nil, fmt.Errorf("built-in template %s: %w", name, err)
		}
	}
	return all, nil
}

func loadFile(fsys fs.FS, name string) (Builtin, error) {
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return Builtin{}, err
	}
	var file struct {
		Format int `json:"format"`
		Builtin
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&file); {
	case err != nil:
		return Builtin{}, err
	case file.Format != format:
		return Builtin{}, fmt.Errorf("format is %d, not %d", file.Format, format)
	case file.Name+".json" != name:
		return Builtin{}, fmt.Errorf("name %q does not match the file's", file.Name)
	case file.Description == "" || file.Image == "" || file.Debian.Suite == "":
		return Builtin{}, errors.New("description, image and debian.suite are required")
	}
	return file.Builtin, nil
}
