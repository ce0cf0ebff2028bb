package compat

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestNetworkRules(t *testing.T) {
	for _, c := range []struct{ allow, deny, want string }{
		{"", "", `[] []`},
		{"a.com *.b.com", "0.0.0.0/0 ::/0", `[{ host = "a.com" } { host = "*.b.com" }] []`},
		{"1.2.3.4", "", `[{ cidr = "1.2.3.4", any_port = true }] []`},
		{"", "0.0.0.0/0", `[] [{ cidr = "0.0.0.0/0" } { host = "*" }]`},
		{"", "8.8.8.8", `[] [{ cidr = "8.8.8.8" }]`},
		{"0.0.0.0/0", "8.0.0.0/8", `[{ cidr = "0.0.0.0/0", any_port = true } { host = "*", any_port = true }] [{ cidr = "8.0.0.0/8" }]`},
		{"8.8.8.8", "8.0.0.0/8", "network.deny_out[0]: 8.0.0.0/8 covers"},
		{"", "a.com", "network.deny_out[0]"},
		{"a.com *", "", "network.allow_out[1]"},
		{"https://a.com/b", "", "network.allow_out[0]"},
	} {
		rules, err := network{AllowOut: strings.Fields(c.allow), DenyOut: strings.Fields(c.deny)}.rules()
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(rules.Allow, " ", rules.Deny)
			if !fitsNetwork(&api.Sandbox{SandboxSpec: api.SandboxSpec{Egress: rules}}) {
				t.Errorf("allow %q, deny %q: could not be changed again", c.allow, c.deny)
			}
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("allow %q, deny %q: got %s, want %s", c.allow, c.deny, got, c.want)
		}
	}
}

func TestRulesThatTheVendorCannotExpress(t *testing.T) {
	allow := func(rule api.EgressRule) api.SandboxSpec {
		return api.SandboxSpec{Egress: &api.EgressRules{Allow: []api.EgressRule{rule}}}
	}
	for _, spec := range []api.SandboxSpec{
		{EgressPolicies: []string{"p"}},
		allow(api.EgressRule{Host: "a.com", PathPrefixes: []string{"/b"}}),
		allow(api.EgressRule{URL: "https://a.com/b"}),
		allow(api.EgressRule{CIDR: "8.8.8.8"}),
		{Egress: &api.EgressRules{Deny: []api.EgressRule{{Host: "a.com"}}}},
	} {
		if fitsNetwork(&api.Sandbox{SandboxSpec: spec}) {
			t.Errorf("%v and %v would be replaced", spec.EgressPolicies, spec.Egress)
		}
	}
}

func TestAnyNameHasAValidOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Draw(t, "name")
		if err := api.CheckName(alias(name, tagOf(name))); err != nil {
			t.Fatal(err)
		}
		ours, err := snapshotName(tagOf(name), name)
		if err != nil {
			if len(name) <= 17 {
				t.Fatal(err)
			}
			return
		}
		if tag, back := splitSnapshotName(ours); tag != tagOf(name) || back != name || api.CheckName(ours) != nil {
			t.Fatalf("%q came back as %q and %q", ours, tag, back)
		}
	})
}

func TestTextIsTheSameHoweverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SampledFrom([]string{"a", "é", "€", "😀", "\xff", "\xe2", "\x82", "\xf0\x9f"})
		data := []byte(strings.Join(rapid.SliceOf(parts).Draw(t, "parts"), ""))
		got := ""
		w := &textWriter{emit: func(text string) error {
			if got += text; !utf8.ValidString(text) {
				t.Fatalf("%q is not UTF-8", text)
			}
			return nil
		}}
		for rest := data; len(rest) > 0; {
			n, _ := w.Write(rest[:rapid.IntRange(1, len(rest)).Draw(t, "cut")])
			rest = rest[n:]
		}
		if err := w.Close(); err != nil || got != string([]rune(string(data))) {
			t.Fatalf("%q became %q, %v", data, got, err)
		}
	})
}

func TestAGuestsArchiveIsChecked(t *testing.T) {
	index := func(names ...string) error {
		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		for _, name := range names {
			if _, err := w.CreateHeader(&zip.FileHeader{Name: name, Comment: strings.Repeat("x", 60_000)}); err != nil {
				t.Fatal(err)
			}
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		_, err := readIndex(bytes.NewReader(archive.Bytes()), int64(archive.Len()))
		return err
	}
	if err := index("a/", "a/..b"); err != nil {
		t.Error(err)
	}
	for _, name := range []string{"../a", "/a", `a\..\..\b`} {
		if err := index(name); !api.HasCode(err, api.CodeGuestFailed) {
			t.Errorf("%q: got %v", name, err)
		}
	}
	if err := index(strings.Fields(strings.Repeat("a ", 600))...); !errors.Is(err, errZipTooLarge) {
		t.Errorf("a long index: got %v", err)
	}
}

func TestAnArchiveCannotGrowOnItsWayThrough(t *testing.T) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range []string{"a", "b", "c"} {
		// Each claims the bytes that follow it, which the others claim too.
		if _, err := w.CreateRaw(&zip.FileHeader{Name: name, CompressedSize64: 150}); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := readIndex(bytes.NewReader(archive.Bytes()), int64(archive.Len())); !api.HasCode(err, api.CodeGuestFailed) {
		t.Errorf("got %v", err)
	}
}
