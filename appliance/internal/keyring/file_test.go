package keyring

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAKeyIsReadAsPeopleStoreIt(t *testing.T) {
	raw := bytes.Repeat([]byte{0xfb, 0xff}, keyBytes/2)
	want, text := &File{keys: []*masterKey{newMasterKey(raw)}}, base64.StdEncoding.EncodeToString(raw)
	for name, content := range map[string]string{
		"base64":       text + "\n",
		"URL base64":   base64.RawURLEncoding.EncodeToString(raw),
		"hex":          hex.EncodeToString(raw) + "\n",
		"upper hex":    strings.ToUpper(hex.EncodeToString(raw)),
		"Notepad":      "\ufeff " + text + " \r\n\r\n",
		"PowerShell":   "\xff\xfe" + strings.Join(strings.Split(text+"\r\n", ""), "\x00") + "\x00",
		"twice":        text + "\n" + hex.EncodeToString(raw),
		"Windows JSON": "\ufeff" + strings.ReplaceAll(string(want.Bytes()), "\n", "\r\n"),
	} {
		if got, err := parse([]byte(content)); err != nil || !slices.Equal(got.IDs(), want.IDs()) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if got := must(parse([]byte(hex.EncodeToString(randomKey()) + "\n" + text))).IDs(); len(got) != 2 || got[1] != want.Current() {
		t.Errorf("with two lines the first must be current: got %v", got)
	}
}

func TestWhatIsNotAKeyIsRefusedUnquoted(t *testing.T) {
	for content, want := range map[string]string{
		" \n":                                "is empty",
		"correct horse battery staple":       "openssl rand -base64 32",
		hex.EncodeToString(randomKey()[:16]): "32 random bytes",
		base64.StdEncoding.EncodeToString(make([]byte, 48)) + "x": "32 random bytes",
		`{"key": "hunter2`:                  "damaged",
		strings.Repeat("a", maxFileBytes+1): "over 64 KiB",
	} {
		if _, err := Read(strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), content) {
			t.Errorf("%.40q: got %v, want %q", content, err, want)
		}
	}
}

func TestOnlyAPrivateFileIsRead(t *testing.T) {
	path := newKeyring(t).source
	for _, tc := range []struct {
		mode  os.FileMode
		group int
		ok    bool
	}{{0o600, 100, true}, {0o400, 0, true}, {0o440, 0, true}, {0o440, 100, false}, {0o640, 0, false}, {0o444, 0, false}, {0o602, 0, false}} {
		check(t, os.Chown(path, 0, tc.group))
		check(t, os.Chmod(path, tc.mode))
		if _, err := Load(path); (err == nil) != tc.ok || err != nil && !strings.Contains(err.Error(), "chmod 600") {
			t.Errorf("mode %o, group %d: %v", tc.mode, tc.group, err)
		}
	}
}

func TestReplaceLosesNoKey(t *testing.T) {
	path, link := newKeyring(t).source, filepath.Join(t.TempDir(), "link")
	litter := filepath.Join(filepath.Dir(path), ".master.key.tmp123")
	check(t, os.Symlink(path, link))
	check(t, os.WriteFile(litter, nil, 0o600))
	first := must(Load(link))
	second := first.WithNewKey()
	check(t, first.Replace(second))
	if _, err := os.Stat(litter); err == nil {
		t.Error("a killed write's file is still there")
	}
	if err := first.Replace(first.WithNewKey()); err == nil || !strings.Contains(err.Error(), "another command") {
		t.Errorf("replacing a file that has changed: %v", err)
	}
	check(t, os.Chmod(path, 0o400))
	if err := second.Replace(second.OnlyCurrent()); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("replacing a read-only file: %v", err)
	}
	if got := must(Load(path)).IDs(); !slices.Equal(got, second.IDs()) {
		t.Errorf("the link's target holds %v, want %v", got, second.IDs())
	}
}

func FuzzParse(f *testing.F) {
	f.Add(Generate().WithNewKey().Bytes())
	f.Add([]byte("\ufeff" + hex.EncodeToString(randomKey())))
	f.Add([]byte("\xff\xfea\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := parse(data); err == nil && !slices.Equal(file.IDs(), must(parse(file.Bytes())).IDs()) {
			t.Error("the keys changed on their way through a file")
		}
	})
}
