package rootfs

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMetadataIsKept(t *testing.T) {
	mode := func(mode int64) func(*tar.Header) { return func(h *tar.Header) { h.Mode = mode } }
	at := func(year int) func(*tar.Header) {
		return func(h *tar.Header) {
			h.Format, h.ModTime = tar.FormatPAX, time.Date(year, 2, 3, 4, 5, 6, 250, time.UTC)
		}
	}
	img := build(t, layer{
		dir(".").with(mode(0o751)),
		dir("tmp").with(mode(0o700)),
		file("su", "x").with(mode(0o6755)).with(func(h *tar.Header) { h.Uid, h.Gid = 3_000_000, 70_000 }),
		dir("private").with(mode(0o700)).with(func(h *tar.Header) { h.Uid = 1000 }),
		file("now", "").with(at(2024)), file("past", "").with(at(1960)), file("future", "").with(at(2050)),
		{Header: tar.Header{Typeflag: tar.TypeChar, Name: "dev/null", Mode: 0o666, Devmajor: 1, Devminor: 3}},
		{Header: tar.Header{Typeflag: tar.TypeBlock, Name: "dev/disk", Mode: 0o660, Devmajor: 259, Devminor: 300}},
		{Header: tar.Header{Typeflag: tar.TypeFifo, Name: "pipe", Mode: 0o600}},
	}, layer{dir("tmp").with(mode(0o1777)), file("private/implied/f", "")})

	img.wantStat("/", "Mode: 0751")
	img.wantStat("tmp", "Mode: 01777")
	img.wantStat("su", "Mode: 06755", "User: 3000000", "Group: 70000")
	img.wantStat("private", "Mode: 0700", "User: 1000")
	img.wantStat("private/implied", "Mode: 0755", "User: 0", "Group: 0")
	img.wantStat("now", "mtime: 0x65bdbb72:000003e8 -- Sat Feb 3 04:05:06 2024")
	img.wantStat("past", "Feb 3 04:05:06 1960")
	img.wantStat("future", "Feb 3 04:05:06 2050")
	img.wantStat("dev/null", "Type: character special", "number: 01:03")
	img.wantStat("dev/disk", "Type: block special", "number: 259:300")
	img.wantStat("pipe", "Type: FIFO", "Mode: 0600")
}

func TestExtendedAttributes(t *testing.T) {
	const (
		capability = "\x01\x00\x00\x02\x00\x20\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
		noID       = "\xff\xff\xff\xff"
		owner      = "\x01\x00\x06\x00"
		user1000   = "\x02\x00\x04\x00\xe8\x03\x00\x00"
		group      = "\x04\x00\x04\x00"
		mask       = "\x10\x00\x04\x00"
		other      = "\x20\x00\x00\x00"
	)
	long := strings.Repeat("v", 1000)
	img := build(t, layer{
		dir("d").withXattrs(map[string]string{"user.lower": "1"}),
		file("ping", "x").withXattrs(map[string]string{
			"security.capability":     capability,
			"user.long":               long,
			"system.posix_acl_access": "\x02\x00\x00\x00" + owner + noID + user1000 + group + noID + mask + noID + other + noID,
		}),
	}, layer{
		dir("d").withXattrs(map[string]string{"trusted.kept": "2", "trusted.overlay.opaque": "y", "com.apple.provenance": "3", "system.data": "4"}),
	})

	for name, want := range map[string]string{
		"security.capability":     capability,
		"user.long":               long,
		"system.posix_acl_access": "\x01\x00\x00\x00" + owner + user1000 + group + mask + other,
	} {
		out := filepath.Join(t.TempDir(), "value")
		img.debugfs("ea_get -r -f " + out + " ping " + name)
		if got, err := os.ReadFile(out); err != nil || string(got) != want {
			t.Errorf("%s is %q (%v), want %q", name, got, err, want)
		}
	}
	if got := strings.Join(strings.Fields(img.debugfs("ea_list d")), " "); got != `Extended attributes: trusted.kept (1) = "2"` {
		t.Errorf("the directory has %s", got)
	}
}

func TestLongAndOddNames(t *testing.T) {
	long := strings.Repeat(strings.Repeat("n", 255)+"/", 3) + "f"
	for _, format := range []tar.Format{tar.FormatGNU, tar.FormatPAX} {
		l := layer{file(long, "1"), hardlink("z", long), symlink("l", long), file("ü \\\xff", "2")}
		for i := range l {
			l[i].Format = format
		}
		img := build(t, l)
		if got := img.read(long) + img.read("z") + img.read("ü \\\xff") + img.read("l"); got != "112"+long {
			t.Errorf("%v: the files hold %q", format, got)
		}
	}
}

func TestDataOfEverySize(t *testing.T) {
	var l layer
	for _, size := range []int{0, 1, 511, 512, 513, 4096, 4097, 1<<20 + 1} {
		l = append(l, file(fmt.Sprint("f", size), strings.Repeat("0123456", size)[:size]))
	}
	for i := range 3000 {
		l = append(l, file(fmt.Sprint("many/", i), fmt.Sprint(i)))
	}
	img := build(t, l)
	for _, e := range append(l[:8:8], l[len(l)-1]) {
		if got := img.read(e.Name); got != e.body {
			t.Errorf("%s holds %d bytes that are not the %d given", e.Name, len(got), len(e.body))
		}
	}
}

func TestSparseFiles(t *testing.T) {
	src, want := t.TempDir(), map[string][]byte{}
	for name, size := range map[string]int64{"a": 5, "hole1": 16 << 20, "hole2": 1<<20 + 7, "z": 5} {
		f, err := os.Create(filepath.Join(src, name))
		if err != nil {
			t.Fatal(err)
		}
		_, err = f.WriteAt([]byte(name), size/2)
		if err := errors.Join(err, f.Truncate(size), f.Close()); err != nil {
			t.Fatal(err)
		}
		want[name] = make([]byte, size)
		copy(want[name][size/2:], name)
	}
	for _, format := range []string{"--format=gnu", "--format=pax --sparse-version=0.0", "--format=pax --sparse-version=0.1", "--format=pax --sparse-version=1.0"} {
		t.Run(format, func(t *testing.T) {
			archive := run(t, "tar", strings.Fields("-c --sparse --hole-detection=raw "+format+" -C "+src+" a hole1 hole2 z")...)
			if len(archive) > 1<<20 {
				t.Fatal("tar did not store the files as sparse")
			}
			img := buildFiles(t, tempFile(t, []byte(archive)))
			for name, data := range want {
				if img.read(name) != string(data) {
					t.Errorf("%s differs", name)
				}
			}
			var st syscall.Stat_t
			if err := syscall.Stat(img.path, &st); err != nil || st.Blocks*512 > 8<<20 {
				t.Errorf("the image takes %d bytes on the host (%v)", st.Blocks*512, err)
			}
		})
	}
}

func TestTruncatedLayer(t *testing.T) {
	whole := layer{dir("d"), file("d/"+strings.Repeat("n", 200), strings.Repeat("x", 700)), file("e", "1")}.bytes(t)
	for size := 0; size <= len(whole)-2*tarBlock; size += 128 {
		if err := buildError(t.Context(), t, tempFile(t, whole[:size])); !errors.Is(err, errTruncated) {
			t.Errorf("cut at %d of %d bytes: %v", size, len(whole), err)
		}
	}
}

func TestUnusableLayers(t *testing.T) {
	var huge bytes.Buffer
	if err := tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "huge", Size: MaxFileBytes + 1}); err != nil {
		t.Fatal(err)
	}
	good := tempFile(t, layer{}.bytes(t))
	for want, layers := range map[string][]string{
		"no layers":                         nil,
		"open layer 1":                      {filepath.Join(t.TempDir(), "missing")},
		"layer 2 of 2: no valid tar header": {good, tempFile(t, bytes.Repeat([]byte("text"), 500))},
		`"huge": the file is larger than`:   {tempFile(t, huge.Bytes())},
	} {
		if err := buildError(t.Context(), t, layers...); !strings.Contains(err.Error(), want) {
			t.Errorf("error is %q, want %q", err, want)
		}
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := buildError(ctx, t, layerFiles(t, layer{file("a", "1")})...); !errors.Is(err, context.Canceled) {
		t.Errorf("while indexing: %v", err)
	}
	if _, err := newStream(ctx, newTree(budget{})).Read(make([]byte, 1)); !errors.Is(err, context.Canceled) {
		t.Errorf("while writing: %v", err)
	}
}

func TestImageIsReproducibleAndReadOnly(t *testing.T) {
	l := layer{file("a/b", "1"), file("a/c", "2"), hardlink("d", "a/b"), file("e", "").withXattrs(map[string]string{"user.a": "1", "user.b": "2"})}
	first, second := build(t, l), build(t, l)
	a, errA := os.ReadFile(first.path)
	b, errB := os.ReadFile(second.path)
	if errA != nil || errB != nil || !bytes.Equal(a, b) {
		t.Errorf("two builds differ (%v, %v)", errA, errB)
	}
	if info, err := os.Stat(first.path); err != nil || info.Mode() != 0o444 || info.Size()%4096 != 0 {
		t.Errorf("the image is %+v (%v), want mode 0444 and whole blocks", info, err)
	}
}
