package keyring

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKeyring(t testing.TB) *Keyring {
	return must(CreateKeyring(filepath.Join(t.TempDir(), "master.key")))
}

func TestKeyFileIsCreatedOnceAndPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "master.key")
	if _, err := OpenKeyring(path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("open before create: %v", err)
	}
	created := must(CreateKeyring(path))
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("mode is %v", mode)
	}
	if _, err := CreateKeyring(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("second create: %v", err)
	}

	opened := must(OpenKeyring(path))
	if got, err := opened.Open(must(created.Seal([]byte("value"), "a")), "a"); err != nil || string(got) != "value" {
		t.Errorf("got %q, %v", got, err)
	}
	mac := created.MAC([]byte("x"))
	if !bytes.Equal(mac, opened.MAC([]byte("x"))) || bytes.Equal(mac, opened.MAC([]byte("y"))) || bytes.Equal(mac, newKeyring(t).MAC([]byte("x"))) {
		t.Error("a MAC must depend on the key and the data, and nothing else")
	}
	if got, want := fmt.Sprintf("%#v", opened), fmt.Sprintf("keyring %x", opened.current.id); got != want {
		t.Errorf("a keyring prints as %s", got)
	}

	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenKeyring(path); err == nil || !strings.Contains(err.Error(), "chmod 600") {
		t.Errorf("open with mode 0644: %v", err)
	}
}

func TestOpenRefusesWhatSealDidNotMake(t *testing.T) {
	ring, plaintext := newKeyring(t), []byte("the real credential")
	sealed := must(ring.Seal(plaintext, "secret/1"))
	if bytes.Contains(sealed, plaintext) || bytes.Equal(sealed, must(ring.Seal(plaintext, "secret/1"))) {
		t.Error("sealing shows the value, or that two are equal")
	}
	if _, err := ring.Open(sealed, "secret/2"); err == nil {
		t.Error("opened in another context")
	}
	if _, err := newKeyring(t).Open(sealed, "secret/1"); !errors.Is(err, ErrWrongKey) || !strings.Contains(err.Error(), "master.key") {
		t.Errorf("another master key: %v", err)
	}
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		if _, err := ring.Open(changed, "secret/1"); err == nil {
			t.Errorf("opened with byte %d changed", i)
		}
		if _, err := ring.Open(sealed[:i], "secret/1"); err == nil {
			t.Errorf("opened when cut to %d bytes", i)
		}
	}
}

func readKeyFile(t *testing.T, ring *Keyring) keyFile {
	t.Helper()
	var file keyFile
	if err := json.Unmarshal(must(os.ReadFile(ring.path)), &file); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestOlderKeysStillOpen(t *testing.T) {
	older, newer := newKeyring(t), newKeyring(t)
	file := readKeyFile(t, newer)
	file.Keys = append(readKeyFile(t, older).Keys, file.Keys...)
	both := must(parseKeyring(must(json.Marshal(file))))

	if _, err := both.Open(must(older.Seal(nil, "")), ""); err != nil {
		t.Errorf("open under the older key: %v", err)
	}
	if _, err := newer.Open(must(both.Seal(nil, "")), ""); err != nil {
		t.Errorf("sealed under a key that is not current: %v", err)
	}
}

func TestDamagedKeyFiles(t *testing.T) {
	ring := newKeyring(t)
	for name, tc := range map[string]struct {
		damage func(*keyFile)
		want   string
	}{
		"newer":       {func(f *keyFile) { f.Version++ }, "upgrade"},
		"no version":  {func(f *keyFile) { f.Version = 0 }, "damaged"},
		"no current":  {func(f *keyFile) { f.Current = "00" }, "damaged"},
		"changed key": {func(f *keyFile) { f.Keys[0].Key[0] ^= 1 }, "damaged"},
		"short key":   {func(f *keyFile) { f.Keys[0].Key = f.Keys[0].Key[:16] }, "damaged"},
	} {
		file := readKeyFile(t, ring)
		tc.damage(&file)
		if _, err := parseKeyring(must(json.Marshal(file))); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

// Stored values outlive releases, so neither format can change within a version.
func TestVersionOneStillOpens(t *testing.T) {
	const (
		file   = `{"version":1,"current":"941dffac68c9d7b7","keys":[{"id":"941dffac68c9d7b7","key":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="}]}`
		sealed = "AZQd/6xoyde36RsCCVhWWKyGQRusrdCsA/cV0zpXkIf2ZNoES6ntBUIUl937xaV2QVckoGwKkfwQbrpYBaR7ihTrvTKU41MnHfSV3q+qIlzB0YiARtjes4ub5P+A/sey0NhEFypK"
	)
	ring := must(parseKeyring([]byte(file)))
	if got, err := ring.Open(must(base64.StdEncoding.DecodeString(sealed)), "context"); err != nil || string(got) != "value" {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzOpen(f *testing.F) {
	ring := newKeyring(f)
	f.Add(must(ring.Seal([]byte("value"), "context")))
	f.Fuzz(func(t *testing.T, sealed []byte) {
		if got, err := ring.Open(sealed, "context"); err == nil && string(got) != "value" {
			t.Errorf("opened %q, which was never sealed", got)
		}
	})
}
