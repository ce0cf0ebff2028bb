package rootfs

import (
	"archive/tar"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLayersMerge(t *testing.T) {
	tests := []struct {
		name   string
		layers []layer
		want   string
	}{
		{"empty layer", []layer{{}}, ""},
		{"spellings of a name", []layer{{dir("./"), file("./a", "1"), file("/b", "2"), file("c//./d", "3"), file("c/../e", "4"), file("..f", "5")}},
			"..f=5 a=1 b=2 c/ c/d=3 e=4"},
		{"later entry wins", []layer{{file("a", "1"), file("a", "2"), file("b", "1")}, {file("b", "3")}}, "a=2 b=3"},
		{"directories merge", []layer{{file("d/a", "1")}, {dir("d/"), file("d/b", "2")}}, "d/ d/a=1 d/b=2"},
		{"global header", []layer{{{Header: tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "x"}}}, file("a", "1")}}, "a=1"},

		{"whiteout", []layer{{file("a", "1"), file("d/e/f", "2"), file("k", "3")}, {file(".wh.a", ""), file(".wh.d", "")}}, "k=3"},
		{"whiteout of nothing", []layer{{file("f", "1")}, {file(".wh.a", ""), file("x/.wh.y", ""), file("f/.wh.y", "")}}, "f=1"},
		{"whiteout spares its own layer", []layer{{file("d/old", "1")}, {file("a", "2"), file("d/new", "3"), file(".wh.a", ""), file(".wh.d", "")}},
			"a=2 d/ d/new=3"},
		{"made again after a whiteout", []layer{{file("d/old", "1")}, {file(".wh.d", "")}, {file("d/new", "2")}}, "d/ d/new=2"},
		{"whiteout of a link keeps its target", []layer{{file("d/a", "1"), symlink("l", "d")}, {file(".wh.l", "")}}, "d/ d/a=1"},
		{"overlay whiteout", []layer{{file("a", "1")}, {{Header: tar.Header{Typeflag: tar.TypeChar, Name: "a"}}}}, ""},
		{"opaque first", []layer{{file("d/old", "1"), file("k", "2")}, {file("d/.wh..wh..opq", ""), file("d/new", "3")}}, "d/ d/new=3 k=2"},
		{"opaque last", []layer{{file("d/old", "1"), file("d/s/old", "2")}, {file("d/s/new", "3"), file("d/.wh..wh..opq", "")}}, "d/ d/s/ d/s/new=3"},
		{"opaque root", []layer{{file("a", "1")}, {file(".wh..wh..opq", ""), file("b", "2")}}, "b=2"},
		{"opaque in two layers", []layer{{file("d/a", "1")}, {file("d/.wh..wh..opq", ""), file("d/b", "2")}, {file("d/.wh..wh..opq", "")}}, "d/"},
		{"opaque directory over a link", []layer{{file("usr/lib/a", "1"), symlink("lib", "usr/lib")}, {dir("lib"), file("lib/.wh..wh..opq", "")}},
			"lib/ usr/ usr/lib/ usr/lib/a=1"},
		{"AUFS bookkeeping", []layer{{file(".wh..wh.aufs", ""), dir(".wh..wh.plnk"), file(".wh..wh.plnk/1.2", "x")}}, ""},

		{"file over directory", []layer{{file("a/b", "1")}, {file("a", "2")}}, "a=2"},
		{"directory over file", []layer{{file("a", "1")}, {dir("a"), file("a/b", "2")}}, "a/ a/b=2"},
		{"implied directory over file", []layer{{file("a", "1")}, {file("a/b", "2")}}, "a/ a/b=2"},
		{"link over directory", []layer{{file("a/b", "1")}, {symlink("a", "c")}}, "a->c"},
		{"file over link", []layer{{file("t", "1"), symlink("l", "t")}, {file("l", "2")}}, "l=2 t=1"},

		{"parent is a link", []layer{{dir("usr/bin"), symlink("bin", "usr/bin")}, {file("bin/sh", "1")}}, "bin->usr/bin usr/ usr/bin/ usr/bin/sh=1"},
		{"absolute and dangling parent", []layer{{symlink("var/run", "/run"), file("var/run/p", "1")}}, "run/ run/p=1 var/ var/run->/run"},
		{"chain of links", []layer{{symlink("a/l", "../m"), symlink("m", "t"), file("a/l/f", "1")}}, "a/ a/l->../m m->t t/ t/f=1"},
		{"link above the root", []layer{{symlink("up", "../../.."), file("up/f", "1")}}, "f=1 up->../../.."},
		{"whiteout through a link", []layer{{file("d/a", "1"), symlink("l", "d")}, {file("l/.wh.a", "")}}, "d/ l->d"},

		{"hard link's target replaced", []layer{{file("a", "1"), hardlink("b", "a")}, {file("a", "2")}}, "a=2 b=1"},
		{"hard link's target removed", []layer{{file("a", "1"), hardlink("b", "./a")}, {file(".wh.a", "")}}, "b=1"},
		{"hard link to a lower layer", []layer{{file("d/z", "1"), symlink("l", "d")}, {hardlink("a", "/l/z")}}, "a=1 d/ d/z=1 l->d"},
		{"hard link to itself", []layer{{file("a", "1"), hardlink("a", "a")}}, "a=1"},
		{"hard link to a symbolic link", []layer{{symlink("l", "t"), hardlink("m", "l")}}, "l->t m->t"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := strings.Join(build(t, test.layers...).list(""), " "); got != test.want {
				t.Errorf("image holds %q, want %q", got, test.want)
			}
		})
	}
}

func TestHardLinksShareAnInode(t *testing.T) {
	img := build(t,
		layer{file("z", "data"), hardlink("m", "z"), hardlink("d/a", "m")},
		layer{file(".wh.z", "")})
	img.wantStat("m", "Links: 2")
	if a, m := img.stat("d/a"), img.stat("m"); a != m {
		t.Errorf("the names differ:\n%s\n%s", a, m)
	}
}

func TestLinksDoNotReachTheHost(t *testing.T) {
	host := t.TempDir()
	img := build(t, layer{symlink("out", host), file("out/a", "1"), file(filepath.Join(host, "b"), "2")})
	if left, err := os.ReadDir(host); err != nil || len(left) > 0 {
		t.Errorf("the host's directory holds %v (%v)", left, err)
	}
	if got := img.read(host+"/a") + img.read(host+"/b"); got != "12" {
		t.Errorf("the image's files hold %q", got)
	}
}

func TestBadEntries(t *testing.T) {
	many := map[string]string{}
	for i := range maxXattrs + 1 {
		many[fmt.Sprint("user.", i)] = "x"
	}
	deep := strings.Repeat("d/", 1500)
	tests := []struct {
		layer layer
		want  string
	}{
		{layer{file("../x", "")}, `entry "../x": the name climbs out`},
		{layer{file("/a/../../x", "")}, `entry "/a/../../x": the name climbs out`},
		{layer{dir("..")}, `entry "..": the name climbs out`},
		{layer{hardlink("l", "../x")}, `entry "l": the hard link's target "../x" climbs out`},
		{layer{hardlink("l", "x")}, `target "x" is not a file`},
		{layer{hardlink("l", "no/x")}, `target "no/x": no such directory`},
		{layer{dir("d"), hardlink("l", "d")}, `target "d" is not a file`},
		{layer{symlink("a", "b"), symlink("b", "a"), file("a/x", "")}, `entry "a/x": too many levels`},
		{layer{file("a", ""), file("a/b", "")}, `parent "a" is not a directory`},
		{layer{file(".", "")}, "root must be a directory"},
		{layer{file("d/.wh...", "")}, "whiteout names no file"},
		{layer{symlink("l", "")}, "has no target"},
		{layer{symlink("l", strings.Repeat("x", 4096))}, "target is longer than 4095"},
		{layer{file(strings.Repeat("x", 256), "")}, "longer than 255"},
		{layer{file(deep+deep+"f", "")}, "name is longer than 4095"},
		{layer{symlink("l", deep), file("l/"+deep+"f", "")}, "leads to is longer than 4095"},
		{layer{file("f", "").with(func(h *tar.Header) { h.Uid = 1 << 32 })}, "owner 4294967296:0 is out of range"},
		{layer{{Header: tar.Header{Typeflag: tar.TypeBlock, Name: "b", Devmajor: 4096}}}, "4096:0 is out of range"},
		{layer{{Header: tar.Header{Typeflag: 'M', Name: "m"}}}, "type 'M' are not supported"},
		{layer{file("f", "").withXattrs(many)}, "13 extended attributes"},
		{layer{file("f", "").withXattrs(map[string]string{"user." + strings.Repeat("n", 255): "x"})}, "attribute is longer than 255"},
		{layer{file("f", "").withXattrs(map[string]string{"user.big": strings.Repeat("x", 5000)})}, "f: could not fit xattr user.big"},
		{layer{file("f", "").withXattrs(map[string]string{"system.posix_acl_access": "text"})}, "not a POSIX ACL"},
	}
	for _, test := range tests {
		t.Run(test.want, func(t *testing.T) {
			if err := buildError(t.Context(), t, layerFiles(t, test.layer)...); !strings.Contains(err.Error(), test.want) {
				t.Errorf("error is %q", err)
			}
		})
	}
}

func TestTotalsAreBounded(t *testing.T) {
	// Two entries, two implied directories, 6 bytes of data and 8 of names.
	name := layerFiles(t, layer{file("a/b/c", "123"), file("d", "456")})[0]
	for want, limits := range map[string]budget{
		"":                          {entries: 4, data: 6, metadata: 8},
		"more than 2000000 entries": {entries: 3, data: 6, metadata: 8},
		"larger than 64 GiB in all": {entries: 4, data: 5, metadata: 8},
		"larger than 512 MiB":       {entries: 4, data: 6, metadata: 7},
	} {
		f, err := os.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		err = newTree(limits).addLayer(t.Context(), f)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %+v the error is %v, want %q", limits, err, want)
		}
	}
}
