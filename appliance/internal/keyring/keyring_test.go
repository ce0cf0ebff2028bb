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
	if got := fmt.Sprintf("%#v, %#v", opened, must(Load(path))); got != fmt.Sprintf("keyring %s, master keys [%s]", path, opened.current.id) {
		t.Errorf("a keyring and its file print as %s", got)
	}
}

func TestAMACDependsOnItsSecretAndNoMasterKey(t *testing.T) {
	mac := func(secret, data string) string {
		ring := newKeyring(t)
		ring.SetMACSecret([]byte(secret))
		return string(ring.MAC([]byte(data)))
	}
	if first := mac("s", "x"); first != mac("s", "x") || first == mac("s", "y") || first == mac("t", "x") {
		t.Error("a MAC must depend on the secret and the data, and nothing else")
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

func TestAKeyringFollowsItsFile(t *testing.T) {
	ring := newKeyring(t)
	reader := must(OpenKeyring(ring.source))
	before := must(ring.Seal([]byte("value"), "a"))
	next := Generate()
	if err := must(Load(ring.source)).Replace(next); err != nil {
		t.Fatal(err)
	}
	if id := must(KeyID(must(ring.Seal(nil, "")))); id != next.Current() {
		t.Errorf("sealed under %s, which is not current", id)
	}
	after := must(ring.Rewrap(before, "a", next.Current()))
	if !bytes.Equal(after[dataKeyEnd:], before[dataKeyEnd:]) {
		t.Error("a rewrap changed more than the data key")
	}
	for _, opener := range []*Keyring{reader, New(next)} {
		if got, err := opener.Open(after, "a"); err != nil || string(got) != "value" {
			t.Errorf("got %q, %v", got, err)
		}
	}
	if _, err := ring.Rewrap(before, "b", next.Current()); err == nil {
		t.Error("rewrapped in another context")
	}
	if err := os.Remove(ring.source); err != nil {
		t.Fatal(err)
	}
	if _, err := reader.Open(must(ring.Seal(nil, "")), ""); err != nil {
		t.Errorf("with the file gone: %v", err)
	}
}

func TestDamagedKeyFiles(t *testing.T) {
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
		var file keyFile
		if err := json.Unmarshal(Generate().Bytes(), &file); err != nil {
			t.Fatal(err)
		}
		tc.damage(&file)
		if _, err := parse(must(json.Marshal(file))); err == nil || !strings.Contains(err.Error(), tc.want) {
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
	ring := New(must(parse([]byte(file))))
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
