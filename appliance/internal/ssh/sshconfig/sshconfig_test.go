package sshconfig

import (
	"strings"
	"testing"
)

// The clients suite has OpenSSH itself read such lines.
func TestPathsAreQuoted(t *testing.T) {
	for want, c := range map[string]Client{
		"ProxyCommand /bin/ingle ssh-proxy --suffix .ingle '%n'\n  KnownHostsCommand /bin/ingle ssh-host-key '%H'\n": {Program: "/bin/ingle"},
		`ProxyCommand '/it'\''s 5%%/ingle' ssh-proxy`:                                                                {Program: "/it's 5%/ingle"},
		`KnownHostsCommand '/it'\''s 5%/ingle' ssh-host-key`:                                                         {Program: "/it's 5%/ingle"},
		`ssh-host-key --ca-file '/$a'\\'%%h' '%H'`:                                                                   {Program: "/ingle", Flags: []string{"--ca-file", `/$a\%h`}},
		`ProxyCommand "C:/Program Files/ingle.exe" ssh-proxy --s`:                                                    {Program: `C:\Program Files\ingle.exe`, Windows: true},
	} {
		c.Suffix = DefaultSuffix
		if got, err := c.Block(); err != nil || !strings.HasPrefix(got, "Host *.ingle\n") || !strings.Contains(got, want) {
			t.Errorf("no %s in %s: %v", want, got, err)
		}
	}
}

func TestWhatCannotBeWrittenIsRefused(t *testing.T) {
	for _, c := range []Client{
		{Program: "/ingle", Suffix: ""},
		{Program: "/ingle", Suffix: "ingle"},
		{Program: "/ingle", Suffix: ".a *"},
		{Program: "/two\nlines", Suffix: DefaultSuffix},
		{Program: "/ingle", Suffix: DefaultSuffix, Flags: []string{"--ca-file", "/${HOME}"}},
		{Program: `C:\"`, Suffix: DefaultSuffix, Windows: true},
	} {
		if got, err := c.Block(); err == nil {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
