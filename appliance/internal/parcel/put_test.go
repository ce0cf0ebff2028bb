package parcel

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func TestRoundTrip(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.host()
	plain := []byte(strings.Repeat("a guest's secret ", 3) + rand.Text())
	noise := make([]byte, chunkBytes+1)
	rand.Read(noise)
	contents := map[string][]byte{"disk": append(data("a..ba."), "tail"...), "saved/deep/private-name": plain, "empty": nil, "blank": data(".."), "noise": noise}
	order := Order{Team: team}
	for name, content := range contents {
		f := w.file(name, content)
		check(t, os.WriteFile(f.Path, content, 0)) // with its zeros allocated
		check(t, os.Chmod(f.Path, fs.FileMode(0o600+len(name))))
		order.Files = append(order.Files, f)
	}
	finish := h.stallPut("PUT", "/chunks/", order)
	for _, f := range order.Files {
		check(t, os.Remove(f.Path))
	}
	id := must(finish())(t)
	w.holds(6, 1)

	// Get needs no rows.
	dir := must(w.host(func(c *Config) { c.Store = nil }).tryGet(team, id))(t)
	for name, content := range contents {
		path := filepath.Join(dir, name)
		if mode := must(os.Stat(path))(t).Mode(); !bytes.Equal(must(os.ReadFile(path))(t), content) || mode != fs.FileMode(0o600+len(name)) {
			t.Errorf("%s differs, or has mode %s", name, mode)
		}
	}
	if used := must(os.Stat(filepath.Join(dir, "disk")))(t).Sys().(*syscall.Stat_t).Blocks * 512; used > 64<<10 {
		t.Errorf("a file with 7 pages of data takes %d bytes", used)
	}
	if err := h.Get(t.Context(), team, id, dir); !errors.Is(err, fs.ErrExist) {
		t.Errorf("into a directory that exists: %v", err)
	}

	keys, size := w.objects("")
	for _, key := range keys {
		if !strings.Contains(key, "/"+w.config.InstallationID+"/"+team+"/") {
			t.Errorf("an object is at %s", key)
		}
		for _, secret := range [][]byte{plain[:16], noise[:16], data("a")[:16], []byte("private-name"), []byte(digest(plain))} {
			if bytes.Contains(append(w.read(key), key...), secret) {
				t.Errorf("%s shows %q", key, secret)
			}
		}
	}
	_, chunks := w.objects("/chunks/")
	if status := must(h.Status(t.Context()))(t); status.Chunks != 6 || status.StoredBytes != chunks || status.URL != w.config.URL || h.Stats().SentBytes != size {
		t.Errorf("the bucket has %d bytes, %d in chunks: %+v, %+v", size, chunks, status, h.Stats())
	}
}

func TestOnlyChangesAreSent(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		first := w.host().put("abcd", "")
		for i, base := range []string{first, "", uuid.NewString(), "not an ID"} {
			letters := "abd" + string(rune('e'+i))
			// A chunk that the bucket has is not read, so its content does not matter.
			order := w.order("xxx"+letters[3:], base)
			order.Files[0].Digests = digests(data(letters))
			p := must(w.host().tryPut(order))(t)
			if p.SentBytes < 8192 || p.SentBytes > 2*8192 {
				t.Errorf("with base %q, one chunk of 8 KiB took %d bytes", base, p.SentBytes)
			}
			w.whole(p.ID, letters)
		}
		w.holds(8, 5)

		other := w.order("abcd", first)
		other.Team = uuid.NewString()
		must(w.host().tryPut(other))(t)
		w.holds(12, 6)
		if _, err := w.host().tryGet(other.Team, first); !errors.Is(err, ErrDamaged) {
			t.Errorf("another team's parcel: %v", err)
		}
	})
}

func TestBadOrders(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.host()
	path := w.file("", data("a")).Path
	pipe := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	for want, files := range map[string][]File{
		`"../up" is not`:  {{Name: "../up", Path: path}},
		`"/root" is not`:  {{Name: "/root", Path: path}},
		`"" is not`:       {{Path: path}},
		"two files":       {{Name: "a", Path: path}, {Name: "a", Path: path}},
		"and a directory": {{Name: "a/b/c", Path: path}, {Name: "a", Path: path}},
		"64 lower-case":   {{Name: "a", Path: path, SHA256: "../x"}},
		"no such file":    {{Name: "a", Path: path + "x"}},
		"not a regular":   {{Name: "a", Path: pipe}},
	} {
		if _, err := h.tryPut(Order{Team: team, Files: files}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, f := range []File{{Digests: digests(data("b"))}, {Digests: digests(data("aa"))}, {SHA256: digest(data("b"))}} {
		f.Name, f.Path = "a", path
		if _, err := h.tryPut(Order{Team: team, Files: []File{f}}); !errors.Is(err, ErrChanged) || errors.Is(err, ErrDamaged) {
			t.Errorf("%+v: %v", f, err)
		}
	}
	if _, err := h.tryPut(Order{Team: ".."}); err == nil {
		t.Error("a team that is no ID was taken")
	}
	w.holds(0, 0)

	refused := errors.New("refused")
	if err := h.Put(t.Context(), w.order("a", ""), func(store.Parcel) error { return refused }); !errors.Is(err, refused) {
		t.Errorf("when record fails: %v", err)
	}
	h.collect()
	w.holds(0, 0)
}

func TestFailedUploadIsResumed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.host()
	h.sending = newSlots(1)
	var puts atomic.Int32
	h.proxy.Set(func(rw http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodPut && puts.Add(1) == 4 && buckettest.Refusal(403, "AccessDenied")(rw, r)
	})
	if _, err := h.tryPut(w.order("abcde", "")); err == nil {
		t.Fatal("the upload succeeded")
	}
	w.whole(h.put("abcde", ""), "abcde")
	w.holds(5, 1)
}

func TestSharedFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h, other := w.host(), w.host(func(c *Config) { c.CacheMiB = 0 })
	root := w.file("disk", data("r.s"))
	root.SHA256 = digest(data("r.s"))
	check(t, os.Chmod(root.Path, 0o444))
	id := must(h.tryPut(Order{Team: team, Files: []File{root}}))(t).ID
	fetch := func(h *host) string { return filepath.Join(must(h.tryGet(team, id))(t), "disk") }
	same := func(a, b string) bool { return os.SameFile(must(os.Stat(a))(t), must(os.Stat(b))(t)) }
	if !same(fetch(h), root.Path) {
		t.Error("the host that uploaded a root fetched it")
	}

	// The list of its chunks is known, from this host's upload or from the base, so the file is not read.
	decoy := w.file("disk", data("xxx"))
	decoy.SHA256 = root.SHA256
	w.whole(must(h.tryPut(Order{Team: team, Files: []File{decoy}}))(t).ID, "r.s")
	w.whole(must(w.host().tryPut(Order{Team: team, Files: []File{decoy}, Base: id}))(t).ID, "r.s")

	stranger := uuid.NewString()
	check(t, other.Share(stranger, root.SHA256, root.Path))
	first, second := fetch(other), fetch(other)
	if same(first, root.Path) || !same(first, second) || must(os.Stat(first))(t).Mode() != 0o444 {
		t.Error("a root must be fetched once, read-only, and not taken from another team")
	}
	check(t, other.Share(store.BuiltinTeam, root.SHA256, first))
	shelved := func() int { other.Sweep(); return len(must(os.ReadDir(other.shelf.dir))(t)) }
	if check(t, os.Remove(first)); shelved() != 3 {
		t.Error("a file that is in use was swept")
	}
	if check(t, os.Remove(second)); shelved() != 1 {
		t.Error("a file that only two teams' links hold was not swept")
	}
	check(t, other.Share(store.BuiltinTeam, root.SHA256, root.Path))
	if !same(fetch(other), root.Path) {
		t.Error("a built-in root was fetched")
	}
	if err := other.Share(team, root.SHA256, decoy.Path); err == nil {
		t.Error("a file that can be written to was shared")
	}

	decoy.Digests, decoy.SHA256 = digests(data("xxx")), digest(data("yyy"))
	if _, err := other.tryGet(team, must(h.tryPut(Order{Team: team, Files: []File{decoy}}))(t).ID); !errors.Is(err, ErrDamaged) {
		t.Errorf("a file that is not what its SHA256 says: %v", err)
	}
}

func TestNoBucket(t *testing.T) {
	s := must(Open(t.Context(), Config{}))(t)
	defer s.Close()
	check(t, s.Share(team, "", ""))
	if _, err := s.Collect(t.Context(), nil); err == nil || s != nil || must(s.Status(t.Context()))(t).URL != "" || s.Stats() != (Stats{}) {
		t.Errorf("%v, %v", s, err)
	}
}

// BenchmarkTransfer moves 256 MiB that compresses to half, straight to and from the server.
func BenchmarkTransfer(b *testing.B) {
	w := newWorld(b)
	h := w.host(func(c *Config) { c.Endpoint, c.CacheMiB = server.Endpoint, 0 })
	content := make([]byte, 256*chunkBytes)
	for at := 0; at < len(content); at += 4096 {
		rand.Read(content[at:][:2048])
	}
	order := Order{Files: []File{w.file("disk", content)}}
	order.Files[0].Digests = digests(content)
	var id string
	b.Run("Put", func(b *testing.B) {
		b.SetBytes(int64(len(content)))
		for b.Loop() {
			order.Team = uuid.NewString()
			id = must(h.tryPut(order))(b).ID
		}
	})
	b.Run("Get", func(b *testing.B) {
		b.SetBytes(int64(len(content)))
		for b.Loop() {
			must(h.tryGet(order.Team, id))(b)
		}
	})
}
