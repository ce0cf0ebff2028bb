package install

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// TestTheQuickStartAppliesFromTheTarball follows the manual's steps for a host with no network.
func TestTheQuickStartAppliesFromTheTarball(t *testing.T) {
	t.Parallel()
	r, s := dist(t), newShell(t, nil)
	s.run(t, `mkdir media && cd media && cp "$1" "$2" . && sha256sum --check --ignore-missing SHA256SUMS
		tar -xzf ingle_*_linux_amd64.tar.gz`, r.file("ingle_V_linux_amd64.tar.gz"), r.file("SHA256SUMS"))
	said := s.run(t, `media/ingle_*_linux_amd64/install.sh --prefix "$HOME/opt" && rm -r media`)
	harness.Contains(t, "what the script says", said, "Installed ingle "+r.version, s.path(".terraform.d/plugins"), "systemctl enable --now "+s.path("opt/lib/systemd/system/ingle.service"))

	// The cache's roots are those of `ingle builtin export`.
	s.run(t, `echo "builtin-dir: $1" >>opt/etc/ingle/ingle.yaml`, harness.Cached("builtin"))
	serve := s.run(t, `sed -n 's/^ExecStart=//p' opt/lib/systemd/system/ingle.service`)
	applyQuickStart(t, s, serve, terraform, openTofu)
}

func TestTheQuickStartAppliesFromAClone(t *testing.T) {
	t.Parallel()
	builder := newBuilder(t)
	said := builder.run(t, `git clone -q --depth 1 "file://$1" clone && make -C clone install PREFIX="$HOME/opt" && rm -rf clone`, checkout())
	harness.Contains(t, "what make says", said, "Installed ingle ", builder.path(".terraform.d/plugins"))

	s := &shell{home: builder.home, env: append(newShell(t, nil).env, "HOME="+builder.home)}
	s.env = append(s.env, "INGLE_BUILTIN_DIR="+harness.Cached("builtin"), "INGLE_CONFIG="+os.DevNull)
	applyQuickStart(t, s, "opt/bin/ingle serve", openTofu, terraform)
}

// noCheckout starts a script whose commands see an empty directory in place of the checkout.
const noCheckout = `exec unshare --mount bash -ec 'mount -t tmpfs none "$0" && eval "$@"' `

// applyQuickStart uses only what is installed in the shell's home, with the prefix opt.
func applyQuickStart(t *testing.T, s *shell, serve, applies, initializes string) {
	t.Helper()
	outside := func(script string) string {
		t.Helper()
		return s.run(t, noCheckout+`"$@"`, checkout(), script)
	}
	s.env = append(slices.Clone(s.env), "PATH="+s.path("opt/bin")+":"+systemPath)
	startAppliance(t, s, serve)
	s.refuses(t, "the appliance is running", `opt/lib/ingle/install.sh --uninstall`)

	outside(`cp -r opt/share/doc/ingle/examples/quickstart other && cd other && ` + cli(t, initializes) + ` init && ` + cli(t, initializes) + ` validate`)
	tf := cli(t, applies) + " -chdir=quickstart "
	outside(`cp -r opt/share/doc/ingle/examples/quickstart . && ` + tf + `init`)
	harness.Contains(t, "the apply", outside(tf+`apply -auto-approve -no-color -var api_token=not-a-real-token`), "4 added")
	harness.Equal(t, "Python in the sandbox", outside(`ingle exec quickstart -- python3 -c 'print(6 * 7)'`), "42")
	outside(tf + `plan -detailed-exitcode -var api_token=not-a-real-token`)
	harness.Contains(t, "the destroy", outside(tf+`destroy -auto-approve -no-color -var api_token=not-a-real-token`), "4 destroyed")
}

var serving = regexp.MustCompile(`msg=serving endpoint=(\S+)`)

// startAppliance runs a serve command until the test ends, and points the shell at it.
func startAppliance(t *testing.T, s *shell, serve string) {
	t.Helper()
	// Other addresses and directories than the real host's, and a VMM that works without KVM.
	cmd := s.command(noCheckout+`"$@" >log 2>&1`, checkout(), "exec "+serve+" --listen 127.0.0.1:0 --data-dir data --vmm "+harness.VMM())
	harness.Check(t, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	log := func() string {
		text, _ := os.ReadFile(s.path("log")) // empty until it has started
		return string(text)
	}
	t.Cleanup(func() {
		if t.Failed() {
			_ = s.command(`ingle sandbox delete quickstart`).Run() // so that its cgroup goes, if it was made
		}
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended, which the next line reports
		if err := <-exited; err != nil || t.Failed() {
			t.Errorf("the appliance ended with %v:\n%s", err, log())
		}
	})
	harness.Eventually(t, "the appliance serves", func() bool { return len(exited) > 0 || serving.MatchString(log()) })
	key := strings.TrimSpace(string(harness.Must(os.ReadFile(s.path("data/api-key")))(t)))
	endpoint := serving.FindStringSubmatch(log())
	if endpoint == nil {
		t.Fatal("the appliance did not start")
	}
	s.env = append(s.env, "INGLE_ENDPOINT="+endpoint[1], "INGLE_API_KEY="+key)
}
