package identity

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHostsKeepsWhatAUserAdded(t *testing.T) {
	for hosts, want := range map[string]string{
		"": "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.1.1\tnew\n",
		"127.0.0.1 localhost\n127.0.1.1 old\n\n127.0.1.10 mine": "127.0.0.1 localhost\n\n127.0.1.10 mine\n127.0.1.1\tnew\n",
	} {
		if got := withHostname(hosts, "new"); got != want {
			t.Errorf("%q became %q", hosts, got)
		}
	}
}

func TestReplaceWritesInPlaceOnlyOverAFileOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	path, other := filepath.Join(dir, "file"), filepath.Join(dir, "other")
	for name, c := range map[string]struct {
		make    func(string, string) error
		content string
		inPlace bool
	}{
		"longer":    {os.Rename, "longer than before", true},
		"shorter":   {os.Rename, "short", false},
		"too long":  {os.Rename, strings.Repeat("long", 2000), false},
		"symlink":   {os.Symlink, "longer than before", false},
		"hard link": {os.Link, "longer than before", false},
	} {
		if err := errors.Join(os.RemoveAll(path), os.WriteFile(other, []byte("as it was"), 0o644), c.make(other, path)); err != nil {
			t.Fatal(err)
		}
		before, _ := os.Stat(path)
		err := replace(path, c.content)
		after, _ := os.Stat(path)
		if got, _ := os.ReadFile(path); err != nil || string(got) != c.content || os.SameFile(before, after) != c.inPlace {
			t.Errorf("%s: got %.20q, in place %v: %v", name, got, os.SameFile(before, after), err)
		}
	}
}

func TestHostsLosesTheZerosOfAPowerLoss(t *testing.T) {
	if got := withHostname("127.0.0.1 localhost\n\x00\x00", "name"); got != "127.0.0.1 localhost\n127.0.1.1\tname\n" {
		t.Errorf("got %q", got)
	}
}
