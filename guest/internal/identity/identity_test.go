package identity

import "testing"

func TestHostsKeepsWhatAUserAdded(t *testing.T) {
	for hosts, want := range map[string]string{
		"": "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.1.1\tnew\n",
		"127.0.0.1 localhost\n127.0.1.1 old\n\n127.0.1.10 mine": "127.0.0.1 localhost\n\n127.0.1.10 mine\n127.0.1.1\tnew\n",
	} {
		if got := withHostname(hosts, "new"); got != want {
			t.Errorf("%q became %q", hosts, got)
		}
	}
}
