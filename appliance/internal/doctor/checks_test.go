package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheGuestIsFoundFromTheProgram(t *testing.T) {
	for name, c := range map[string]struct {
		files []string
		want  string
	}{
		"a checkout":                   {[]string{"bin/guest/bundle.json"}, "bin/guest"},
		"an install":                   {[]string{"lib/ingle/guest/bundle.json"}, "lib/ingle/guest"},
		"beside a program named guest": {[]string{"bin/guest", "lib/ingle/guest/bundle.json"}, "lib/ingle/guest"},
		"the command line alone":       {},
	} {
		t.Run(name, func(t *testing.T) {
			prefix := t.TempDir()
			for _, file := range c.files {
				path := filepath.Join(prefix, file)
				if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(path, []byte(`{"format": 1}`), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			guest, err := openFirst(guestPlaces(filepath.Join(prefix, "bin/ingle")))
			if c.want == "" {
				if err == nil || !strings.Contains(err.Error(), ".deb or tarball") {
					t.Fatalf("got %v, want the way to install the guest files", err)
				}
			} else if want := filepath.Join(prefix, c.want); err != nil || guest.Dir != want {
				t.Fatalf("got %q, %v; want %q", guest.Dir, err, want)
			}
		})
	}
}
