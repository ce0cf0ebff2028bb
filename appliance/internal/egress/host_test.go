package egress

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func checkInvalid(t *testing.T, err error, field, text string) {
	t.Helper()
	e, ok := errors.AsType[*api.Error](err)
	if !ok || e.Code != api.CodeInvalid || e.Field != field || !strings.Contains(e.Message, text) {
		t.Errorf("got %v, want an invalid %s that mentions %q", err, field, text)
	}
}

func TestPatternMatchesInNormalForm(t *testing.T) {
	for _, tc := range []struct {
		pattern, host string
		want          bool
	}{
		{"example.com", "example.com", true},
		{" Example.COM. ", "example.com", true},
		{"Bücher.example", "xn--bcher-kva.example", true},
		{"faß.example", "xn--fa-hia.example", true},
		{"ｅxample。com", "example.com", true},
		{"r3---sn_x.example.com", "r3---sn_x.example.com", true},
		{"gitlab", "gitlab", true},
		{" * ", "any.example", true},
		{"example.com", "www.example.com", false},
		{"*.example.com", "a.example.com", true},
		{"*.Example.com.", "a.b.c.example.com", true},
		{"*.example.com", "example.com", false},
		{"*.example.com", "badexample.com", false},
		{"*.example.com", "a.example.com.other.test", false},
	} {
		p, err := ParsePattern("host", tc.pattern)
		if err != nil || p.Matches(tc.host) != tc.want {
			t.Errorf("%q matches %q = %v, %v; want %v", tc.pattern, tc.host, p.Matches(tc.host), err, tc.want)
		}
	}
	if (Pattern{}).Matches("") {
		t.Error("the zero pattern matches")
	}
}

func FuzzParsePattern(f *testing.F) {
	for _, seed := range []string{"*.Example.com.", "bücher.example", "https://a/b", "[::1]:80", "a\u00ad.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParsePattern("host", text)
		if err != nil {
			checkInvalid(t, err, "host", "")
			return
		}
		if again, err := ParsePattern("host", p.String()); err != nil || again != p {
			t.Errorf("%q gives %v, which gives %v, %v", text, p, again, err)
		}
		if _, err := netip.ParseAddr(p.Name); err == nil || strings.ContainsAny(p.Name, "*/:@ ") {
			t.Errorf("%q gives %q, which is not a name", text, p.Name)
		}
	})
}
