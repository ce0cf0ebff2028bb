package image

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/templates"
)

var tool = templates.Builtin{
	Name:   "tool",
	Image:  registryHost + "/team/tool:v1",
	Debian: bookworm,
	Env:    map[string]string{"A": "the template's"},
}

func TestBuiltinsAreWellFormed(t *testing.T) {
	for _, builtin := range templates.All() {
		if err := errors.Join(CheckReference(builtin.Image), checkBootstrap(builtin.Debian, "")); err != nil {
			t.Errorf("%s: %v", builtin.Name, err)
		}
	}
}

func TestFetchOrder(t *testing.T) {
	r := newRegistry(t)
	r.push("team/tool:v1", makeImage(t, "linux/amd64", "upstream"))
	r.push("copy/team/tool:v1", makeImage(t, "linux/amd64", "registry"))
	cache, broken, none := t.TempDir(), t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(cache, "tool.tar"), marked(t, "directory"), 0o600))
	check(t, os.WriteFile(filepath.Join(broken, "tool.tar"), nil, 0o600))
	works, fails := writeRoot(t), "exit 1"

	tests := []struct {
		name          string
		from          Builtins
		script        string
		mark, failure string
	}{
		{"directory first", Builtins{Dir: cache, Registry: registryHost + "/copy"}, works, "directory", ""},
		{"then the registry", Builtins{Dir: none, Registry: registryHost + "/copy/"}, works, "registry", ""},
		{"then the mirror", Builtins{Dir: none}, works, "debian", ""},
		{"then the image", Builtins{}, fails, "upstream", ""},
		{"no fallback from the directory", Builtins{Dir: broken}, works, "", "tool.tar: read archive: the file is empty"},
		{"no fallback from the registry", Builtins{Registry: registryHost + "/empty"}, works, "", "no such image"},
		{"registry with a scheme", Builtins{Registry: "https://" + registryHost}, works, "", "without a scheme"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.from.Keyring, test.from.Pull = fakeMmdebstrap(t, test.script), r.options()
			dir, steps := t.TempDir(), 0
			img, err := test.from.Fetch(t.Context(), tool, dir, nil, func(string) { steps++ })
			if test.failure != "" {
				wantFailure(t, dir, err, test.failure)
				return
			}
			check(t, err)
			wantMarks(t, img, test.mark)
			if img.Env["A"] != tool.Env["A"] || steps == 0 {
				t.Errorf("the environment is %v after %d steps of progress", img.Env, steps)
			}
		})
	}
}

func TestFetchSaysWhatWasTried(t *testing.T) {
	b := Builtins{Keyring: fakeMmdebstrap(t, "echo E: no mirror; exit 1"), Pull: newRegistry(t).options()}
	dir := t.TempDir()
	var log strings.Builder
	_, err := b.Fetch(t.Context(), tool, dir, &log, nil)
	wantFailure(t, dir, err, "built-in template tool", "E: no mirror", "pull "+tool.Image, "no such image", "ingle builtin export", "tool.tar")
	if !strings.Contains(log.String(), "Pulling "+tool.Image+" instead") {
		t.Errorf("the log is %q", &log)
	}
}

func TestCancelledFetchDoesNotFallBack(t *testing.T) {
	b := Builtins{Keyring: fakeMmdebstrap(t, "echo started; sleep 600"), Pull: newRegistry(t).options()}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	dir := t.TempDir()
	_, err := b.Fetch(ctx, tool, dir, cancelOn{"started", cancel}, nil)
	wantFailure(t, dir, err, "install Debian bookworm: context canceled")
}

func TestInRegistry(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("0", 64)
	for _, test := range [][3]string{
		{"python:3.11", "example.test:5000", "example.test:5000/library/python:3.11"},
		{"python", "bare/hub", "bare/hub/library/python:latest"},
		{"other.test/a/b" + digest, "example.test", "example.test/a/b" + digest},
	} {
		if got, err := inRegistry(test[0], test[1]); err != nil || got.Name() != test[2] {
			t.Errorf("%s in %s is %v (%v), want %s", test[0], test[1], got, err, test[2])
		}
	}
}

func TestFailedExportKeepsTheOldFile(t *testing.T) {
	fakeMmdebstrap(t, `echo half >"$out"; exit 1`)
	dst := tempFile(t, []byte("old"))
	if err := (Builtins{}).Export(t.Context(), tool, dst, nil); err == nil {
		t.Error("Export succeeded")
	}
	if files, _ := os.ReadDir(filepath.Dir(dst)); len(files) != 1 || string(readFile(t, dst)) != "old" {
		t.Errorf("the directory holds %v, and the file %q", files, readFile(t, dst))
	}
	dir := t.TempDir()
	wantFailure(t, dir, Builtins{}.Export(t.Context(), tool, dir, nil), "not a regular file")
}
