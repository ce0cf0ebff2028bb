package image

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

var bookworm = Debian{Suite: "bookworm", Packages: []string{"curl", "g++"}}

// fakeMmdebstrap leaves only a shell script on PATH, in which $out is the
// tarball to write. It returns a keyring to go with it.
func fakeMmdebstrap(t *testing.T, script string) string {
	t.Helper()
	bin := t.TempDir()
	script = "#!/bin/sh\nset -e\nfor arg; do case $arg in /*.tar) out=$arg; esac; done\n" + script
	check(t, os.WriteFile(filepath.Join(bin, "mmdebstrap"), []byte(script), 0o700))
	t.Setenv("PATH", bin)
	return tempFile(t, []byte("the keys"))
}

// writeRoot is a script for fakeMmdebstrap that succeeds.
func writeRoot(t *testing.T) string {
	return "cp " + tempFile(t, marked(t, "debian")) + ` "$out"` + "\n"
}

// cancelOn cancels when text is written to it.
type cancelOn struct {
	text   string
	cancel context.CancelFunc
}

func (c cancelOn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(c.text)) {
		c.cancel()
	}
	return len(p), nil
}

func wantNoMounts(t *testing.T, dir string) {
	t.Helper()
	if mounts := readFile(t, "/proc/self/mountinfo"); bytes.Contains(mounts, []byte(dir)) {
		t.Errorf("something is mounted in %s:\n%s", dir, mounts)
	}
}

func TestBootstrapRunsMmdebstrap(t *testing.T) {
	keyring := fakeMmdebstrap(t, writeRoot(t)+`echo "$@"; env >&2; cat "$TMPDIR"/keys/*; touch "$TMPDIR/litter"`)
	t.Setenv("INGLE_API_KEY", "hunter2")
	t.Setenv("https_proxy", "")
	t.Setenv("HTTPS_PROXY", "http://proxy.example.test")
	var log strings.Builder
	dir := t.TempDir()
	img, err := Bootstrap(t.Context(), bookworm, dir, BootstrapOptions{Mirror: "https://mirror.example.test/debian", Keyring: keyring, Log: &log})
	check(t, err)
	wantMarks(t, img, "debian")
	for _, want := range []string{
		"--include=curl,g++ bookworm " + img.Layers[0] + " https://mirror.example.test/debian\n",
		"TMPDIR=" + dir, "https_proxy=http://proxy.example.test", "the keys",
	} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log)
		}
	}
	if strings.Contains(log.String(), "hunter2") {
		t.Error("mmdebstrap was given the host's environment")
	}
	if files, _ := os.ReadDir(filepath.Dir(img.Layers[0])); len(files) != 1 {
		t.Errorf("besides the layer there are %v", files)
	}
}

func TestBootstrapFailureShowsTheEndOfTheOutput(t *testing.T) {
	keyring := fakeMmdebstrap(t, `seq 10000; touch "$out"; echo "E: no mirror" >&2; exit 25`)
	dir := t.TempDir()
	_, err := Bootstrap(t.Context(), bookworm, dir, BootstrapOptions{Keyring: keyring})
	wantFailure(t, dir, err, "exit status 25", "10000\nE: no mirror")
	if err != nil && len(err.Error()) > 2000 {
		t.Errorf("the error is %d bytes long", len(err.Error()))
	}
}

func TestBootstrapCancelLeavesNothing(t *testing.T) {
	// The script mounts a directory that must outlive the clean-up, and starts a
	// daemon that holds a lock for as long as it lives.
	kept := tempFile(t, []byte("kept"))
	keyring := fakeMmdebstrap(t, `mkdir mnt; mount --bind `+filepath.Dir(kept)+` mnt
exec 9<`+kept+`; flock 9; setsid sleep 600 >/dev/null 2>&1 &
trap "" INT TERM; echo started; sleep 600`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	dir := t.TempDir()
	_, err := Bootstrap(ctx, bookworm, dir, BootstrapOptions{Keyring: keyring, Log: cancelOn{"started", cancel}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("error is %v", err)
	}
	wantFailure(t, dir, err)
	wantNoMounts(t, dir)
	f, err := os.Open(kept)
	check(t, err)
	defer f.Close()
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		t.Errorf("a process is still running: %v", err)
	}
}

func TestBootstrapRefuses(t *testing.T) {
	keyring := fakeMmdebstrap(t, writeRoot(t))
	tests := []struct {
		spec Debian
		opts BootstrapOptions
		want string
	}{
		{Debian{}, BootstrapOptions{Keyring: keyring}, `"" is not the name`},
		{Debian{Suite: "--help"}, BootstrapOptions{Keyring: keyring}, `"--help" is not the name`},
		{Debian{Suite: "sid", Packages: []string{"./a.deb"}}, BootstrapOptions{Keyring: keyring}, `"./a.deb" is not the name`},
		{bookworm, BootstrapOptions{Keyring: keyring, Mirror: "mirror.example.test"}, "must be a URL"},
		{bookworm, BootstrapOptions{Keyring: keyring, Mirror: "http://me:pw@mirror.example.test"}, "must not hold credentials"},
		{bookworm, BootstrapOptions{Keyring: keyring + ".missing"}, "apt-get install debian-archive-keyring"},
	}
	dir := t.TempDir()
	for _, test := range tests {
		_, err := Bootstrap(t.Context(), test.spec, dir, test.opts)
		wantFailure(t, dir, err, test.want)
	}
	t.Setenv("PATH", t.TempDir())
	_, err := Bootstrap(t.Context(), bookworm, dir, BootstrapOptions{Keyring: keyring})
	wantFailure(t, dir, err, "apt-get install mmdebstrap")
}
