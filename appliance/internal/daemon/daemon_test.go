package daemon

import (
	"bytes"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADataDirectoryThatIsNotOursIsLeftAlone(t *testing.T) {
	for file, want := range map[string]string{"templates/mine": "choose an empty --data-dir", "format": "run a newer release"} {
		dir := t.TempDir()
		path := filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("2\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		_, _, err := openDataDir(dir)
		if entries, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), want) || len(entries) != 1 {
			t.Errorf("with %s: error %v, %d files", file, err, len(entries))
		}
	}
}

func TestACAFileGivesOnlyItsCertificates(t *testing.T) {
	dir := dataDir(t.TempDir())
	if _, err := ownCA(dir); err != nil {
		t.Fatal(err)
	}
	cert, _ := os.ReadFile(dir.caCert())
	key, _ := os.ReadFile(dir.caKey())
	fromWindows := "\ufeff" + strings.ReplaceAll(string(cert)+"a comment\n"+string(key), "\n", "\r\n")
	if got := certificates([]byte(fromWindows)); len(got) != 1 || got[0] != string(cert) {
		t.Errorf("got %q", got)
	}
	if _, err := addedRoots(dir.caKey()); err == nil || !strings.Contains(err.Error(), "no PEM certificate") {
		t.Errorf("a file with only a key gave %v", err)
	}
}

func TestStrayBytesFromAnUpstreamAreNotLogged(t *testing.T) {
	var out bytes.Buffer
	NewLogger(&out, LogOptions{})
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	log.Printf("Unsolicited response received on idle HTTP channel starting with %q; err=%v", "Bearer secret", nil)
	if !strings.Contains(out.String(), "Unsolicited") || strings.Contains(out.String(), "secret") {
		t.Errorf("logged %s", &out)
	}
}
