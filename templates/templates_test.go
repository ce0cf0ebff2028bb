package templates

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLookup(t *testing.T) {
	var names []string
	for _, want := range All() {
		names = append(names, want.Name)
		if got, ok := Lookup(want.Name); !ok || got.Image != want.Image {
			t.Errorf("Lookup(%q) = %+v, %v", want.Name, got, ok)
		}
	}
	if want := []string{"base", "code-interpreter"}; !slices.Equal(names, want) {
		t.Errorf("the built-in templates are %q, want %q", names, want)
	}
	if got, ok := Lookup("base.json"); ok {
		t.Errorf("a file's name found %+v", got)
	}
}

func TestCodeInterpreterExtendsBase(t *testing.T) {
	base, _ := Lookup("base")
	python, _ := Lookup("code-interpreter")
	for _, name := range append(base.Debian.Packages, "python3-pip") {
		if !slices.Contains(python.Debian.Packages, name) {
			t.Errorf("code-interpreter lacks %s", name)
		}
	}
	if python.Env["PIP_BREAK_SYSTEM_PACKAGES"] != "1" {
		t.Error("Debian's pip would refuse to install anything")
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
	for want, text := range map[string]string{
		"format is 2":    `{"format": 2, "name": "a"}`,
		"unknown field":  `{"format": 1, "name": "a", "imgae": "x"}`,
		"does not match": `{"format": 1, "name": "b"}`,
		"are required":   `{"format": 1, "name": "a"}`,
	} {
		if _, err := load(fstest.MapFS{"a.json": {Data: []byte(text)}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error is %v, want %q", text, err, want)
		}
	}
}
