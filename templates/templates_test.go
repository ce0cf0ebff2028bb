package templates

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestLookup(t *testing.T) {
	var names []string
	for _, want := range All() {
		names = append(names, want.Name)
		if got, ok := Lookup(want.Name); !ok || got.Image != want.Image {
			t.Errorf("Lookup(%q) = %+v, %v", want.Name, got, ok)
		}
	}
	if want := []string{"base", "claude-code", "code-interpreter", "codex", "docker", "node-22", "python-node"}; !slices.Equal(names, want) {
		t.Errorf("the built-in templates are %q, want %q", names, want)
	}
	if got, ok := Lookup("base.json"); ok {
		t.Errorf("a file's name found %+v", got)
	}
}

func TestEachExtendsBase(t *testing.T) {
	base, _ := Lookup("base")
	for _, b := range All() {
		for _, name := range base.Debian.Packages {
			if !slices.Contains(b.Debian.Packages, name) {
				t.Errorf("%s lacks %s", b.Name, name)
			}
		}
		if slices.Contains(b.Debian.Packages, "python3-pip") && b.Env["PIP_BREAK_SYSTEM_PACKAGES"] != "1" {
			t.Errorf("in %s, Debian's pip would refuse to install anything", b.Name)
		}
		if len(b.PersistentPaths) > 0 && b.PersistentPaths[0] != "/workspace" {
			t.Errorf("%s would start in %s", b.Name, b.PersistentPaths[0])
		}
		if err := b.Or(api.Size{VCPU: api.DefaultVCPU, MemoryMiB: api.DefaultMemoryMiB, DiskMiB: api.DefaultDiskMiB}).Check(); err != nil {
			t.Errorf("%s: %v", b.Name, err)
		}
	}
}

func TestCallersGetCopies(t *testing.T) {
	first, _ := Lookup("base")
	first.Env["LANG"], first.Debian.Packages[0] = "changed", "changed"
	if second, _ := Lookup("base"); second.Env["LANG"] == "changed" || second.Debian.Packages[0] == "changed" {
		t.Errorf("one caller's change reached another: %+v", second)
	}
}

func TestBadFiles(t *testing.T) {
	const good = `{"format": 1, "name": "a", "description": "d", "image": "i", "debian": {"suite": "s"}, `
	fsys := fstest.MapFS{
		"software/unpinned.json": {Data: []byte(`{"archives": [{"npm": "a.tgz", "paths": {"a": "/a"}}]}`)},
		"software/both.json":     {Data: []byte(`{"archives": [{"npm": "a.tgz", "conda": "a.conda", "paths": {"a": "/a"}}]}`)},
	}
	for want, text := range map[string]string{
		"is not a checksum":  good + `"software": ["unpinned"]}`,
		"exactly one of":     good + `"software": ["both"]}`,
		"software/none.json": good + `"software": ["none"]}`,
		"image_has names":    good + `"image_has": ["none"]}`,
		"files/none":         good + `"files": {"/a": "none"}}`,
		"format is 2":        `{"format": 2, "name": "a"}`,
		"unknown field":      `{"format": 1, "name": "a", "imgae": "x"}`,
		"does not match":     `{"format": 1, "name": "b"}`,
		"are required":       `{"format": 1, "name": "a"}`,
	} {
		fsys["a.json"] = &fstest.MapFile{Data: []byte(text)}
		if _, err := load(fsys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error is %v, want %q", text, err, want)
		}
	}
}
