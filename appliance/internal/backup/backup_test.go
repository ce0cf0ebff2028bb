package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
)

func written(t *testing.T, recipients ...age.Recipient) []byte {
	t.Helper()
	var archive bytes.Buffer
	if err := Write(t.Context(), &archive, &Manifest{InstallationID: "ours"}, map[string]io.ReadSeeker{"a": strings.NewReader("content")}, recipients); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

// extract fails the test if an archive is accepted with other than what was written.
func extract(t *testing.T, archive []byte, identities ...age.Identity) error {
	t.Helper()
	dir := t.TempDir()
	m, err := Extract(t.Context(), bytes.NewReader(archive), identities, dir)
	if content, _ := os.ReadFile(filepath.Join(dir, "a")); err == nil && (string(content) != "content" || m.InstallationID != "ours") {
		t.Fatalf("got %q, %+v", content, m)
	}
	return err
}

func TestNoDamageGoesUnnoticed(t *testing.T) {
	whole := written(t)
	if err := extract(t, whole); err != nil {
		t.Fatal(err)
	}
	for i := len(whole) - 1; i >= 0; i -= 7 {
		if err := extract(t, whole[:i]); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Fatalf("the first %d bytes gave %v", i, err)
		}
		flipped := bytes.Clone(whole)
		flipped[i] ^= 0x10
		_ = extract(t, flipped) // some bits of gzip's header mean nothing
	}
}

func TestOnlyARecipientReadsAnEncryptedBackup(t *testing.T) {
	ours, err1 := age.GenerateX25519Identity()
	other, err2 := age.GenerateX25519Identity()
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	archive := written(t, ours.Recipient())
	if err := extract(t, archive, ours); err != nil {
		t.Fatal(err)
	}
	for want, err := range map[string]error{
		"is encrypted": extract(t, archive), "not encrypted to": extract(t, archive, other), "damaged": extract(t, archive[:len(archive)-1], ours),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestArchivesOfOtherMakersAreRefused(t *testing.T) {
	for want, entries := range map[string][]string{
		"newer release":     {manifestFile, `{"format":2,"files":[]}`},
		"does not start":    {"a", ""},
		"its checksum":      {manifestFile, `{"format":1,"files":{"a":{"size":1,"sha256":"00"}}}`, "a", "x"},
		"its manifest says": {manifestFile, `{"format":1,"files":{"../a":{"size":1}}}`, "../a", "x"},
	} {
		var archive bytes.Buffer
		zipped := gzip.NewWriter(&archive)
		w := tar.NewWriter(zipped)
		for ; len(entries) > 0; entries = entries[2:] {
			_ = w.WriteHeader(&tar.Header{Name: entries[0], Size: int64(len(entries[1]))})
			_, _ = w.Write([]byte(entries[1]))
		}
		if err := errors.Join(w.Close(), zipped.Close(), extract(t, archive.Bytes())); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
