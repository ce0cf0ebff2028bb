// Package templates holds the built-in sandbox templates. Each is one JSON
// file in this directory, named after the template. The directory software has
// the pinned downloads that they name, and files the files that they place.
package templates

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
)

// format is the version of the files' layout.
const format = 1

//go:embed *.json software files
var data embed.FS

// Builtin is a built-in template. Image and Debian are two ways to much the
// same system: one for hosts that reach a container registry, and one for those
// that reach a Debian mirror. Software and Files go on top.
type Builtin struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Image is an OCI reference.
	Image string `json:"image"`
	// ImageHas names the Software that Image does not need.
	ImageHas []string   `json:"image_has"`
	Debian   Debian     `json:"debian"`
	Software []Software `json:"-"`
	// Files and Env override those of whichever source is used.
	Files Files             `json:"files"`
	Env   map[string]string `json:"env"`

	// These are as in an api.TemplateSpec.
	api.Size
	api.Startup
	AgentCmd        string   `json:"agent_cmd"`
	PersistentPaths []string `json:"persistent_paths"`
}

// Debian describes a minimal Debian system.
type Debian struct {
	// Suite is a release, such as "bookworm".
	Suite string `json:"suite"`
	// Packages are installed besides apt and those that Debian requires.
	Packages []string `json:"packages"`
}

// Files maps absolute paths to content. In JSON, the content is given as the
// name of a file in the directory files. One that starts with "#!" is executable.
type Files map[string]string

// All returns the built-in templates in the order of their file names. The
// caller may change what it gets.
func All() []Builtin {
	all, err := load(data)
	if err != nil {
		panic(err) // the files are compiled in, and the tests load them
	}
	return all
}

// Lookup returns the built-in template with the name.
func Lookup(name string) (Builtin, bool) {
	t, err := loadTemplate(data, name+".json")
	return t, err == nil
}

func load(fsys fs.FS) ([]Builtin, error) {
	names, err := fs.Glob(fsys, "*.json")
	if err != nil {
		return nil, err
	}
	all := make([]Builtin, len(names))
	for i, name := range names {
		if all[i], err = loadTemplate(fsys, name); err != nil {
			return nil, fmt.Errorf("built-in template %s: %w", name, err)
		}
	}
	return all, nil
}

func loadTemplate(fsys fs.FS, name string) (Builtin, error) {
	var file struct {
		Format        int      `json:"format"`
		SoftwareNames []string `json:"software"`
		Builtin
	}
	switch err := decode(fsys, name, &file); {
	case err != nil:
		return Builtin{}, err
	case file.Format != format:
		return Builtin{}, fmt.Errorf("format is %d, not %d", file.Format, format)
	case file.Name+".json" != name:
		return Builtin{}, fmt.Errorf("name %q does not match the file's", file.Name)
	case file.Description == "" || file.Image == "" || file.Debian.Suite == "":
		return Builtin{}, errors.New("description, image and debian.suite are required")
	case slices.ContainsFunc(file.ImageHas, func(has string) bool { return !slices.Contains(file.SoftwareNames, has) }):
		return Builtin{}, errors.New("image_has names something that software does not")
	}
	for _, name := range file.SoftwareNames {
		software, err := loadSoftware(fsys, name)
		if err != nil {
			return Builtin{}, fmt.Errorf("software %s: %w", name, err)
		}
		file.Software = append(file.Software, software)
	}
	return file.Builtin, file.Files.read(fsys)
}

func decode(fsys fs.FS, name string, into any) error {
	text, err := fs.ReadFile(fsys, name)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// read replaces the names of files with their content.
func (f Files) read(fsys fs.FS) error {
	for path, name := range f {
		content, err := fs.ReadFile(fsys, "files/"+name)
		if err != nil {
			return err
		}
		f[path] = string(content)
	}
	return nil
}
