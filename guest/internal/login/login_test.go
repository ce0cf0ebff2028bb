package login

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheShellIsTheAccountsOwnIfItHasOne(t *testing.T) {
	bin := t.TempDir()
	for _, name := range []string{"bash", "zsh", "nologin", "false"} {
		if err := os.WriteFile(filepath.Join(bin, name), nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	passwd := strings.ReplaceAll(`# a comment
short:x:1
own:x:1:2::/:BIN/zsh
daemon:x:2:2::/:BIN/nologin
nobody:x:3:3::/:BIN/false
missing:x:4:4::/:BIN/fish
empty:x:5:5::/:
`, "BIN", bin)
	for path, fallback := range map[string]string{bin: bin + "/bash", t.TempDir(): "/bin/sh"} {
		t.Setenv("PATH", path)
		for uid, want := range map[int]string{1: bin + "/zsh", 2: fallback, 3: fallback, 4: fallback, 5: fallback, 6: fallback} {
			if got, err := choose(passwd, uid); got != want || err != nil {
				t.Errorf("user %d gets %q, %v; want %s", uid, got, err, want)
			}
		}
	}
}
