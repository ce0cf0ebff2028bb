//go:build long

package image

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/rootfs"
	"github.com/ingle-sh/ingle/templates"
)

// These tests run the real mmdebstrap against Debian's mirror, as root.

func TestExportFromTheMirror(t *testing.T) {
	const secret = "e7c1-not-for-the-image"
	t.Setenv("INGLE_API_KEY", secret)
	t.Setenv("no_proxy", os.Getenv("no_proxy")+","+secret)
	builtin, _ := templates.Lookup("code-interpreter")
	cache := t.TempDir()
	check(t, Builtins{}.Export(t.Context(), builtin, filepath.Join(cache, builtin.Name+".tar"), t.Output()))
	if files, _ := os.ReadDir(cache); len(files) != 1 {
		t.Fatalf("Export left %v", files)
	}
	img, err := Builtins{Dir: cache, Pull: newRegistry(t).options()}.Fetch(t.Context(), builtin, t.TempDir(), nil, nil)
	check(t, err)

	files := readTar(t, readFile(t, img.Layers[0]))
	for name, content := range files {
		if strings.Contains(content, secret) || strings.Contains(content, cache) {
			t.Errorf("%s holds something of the host's", name)
		}
		if content != "" && (strings.HasPrefix(name, "./usr/share/man/") || strings.HasPrefix(name, "./usr/share/doc/") && filepath.Base(name) != "copyright") {
			t.Errorf("%s was not left out", name)
		}
		if strings.Contains(name, "mmdebstrap") {
			t.Errorf("%s would affect later installs", name)
		}
	}
	for _, name := range []string{"./etc/resolv.conf", "./etc/hostname", "./usr/share/man/man1/"} {
		if content, ok := files[name]; !ok || content != "" {
			t.Errorf("%s: exists is %v and its content %q, want it empty", name, ok, content)
		}
	}
	for _, program := range []string{"apt-get", "curl", "git", "pip", "python", "python3.11"} {
		if _, ok := files["./usr/bin/"+program]; !ok {
			t.Errorf("%s is missing", program)
		}
	}

	root := filepath.Join(t.TempDir(), "root.ext4")
	check(t, rootfs.Build(t.Context(), root, img.Layers))
	if out, err := exec.CommandContext(t.Context(), "e2fsck", "-fn", root).CombinedOutput(); err != nil {
		t.Errorf("e2fsck: %v\n%s", err, out)
	}
}

func TestCancelDuringInstall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	dir := t.TempDir()
	// By this stage mmdebstrap has mounted /dev, /proc and /sys in the new root.
	_, err := Bootstrap(ctx, Debian{Suite: "bookworm"}, dir, BootstrapOptions{Log: cancelOn{"installing remaining packages", cancel}})
	wantFailure(t, dir, err, context.Canceled.Error())
	wantNoMounts(t, dir)
}
