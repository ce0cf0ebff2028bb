// Package install tests the packages, and what users do with them, outside the checkout.
package install

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const (
	address    = "terraform.local/ingle/ingle"
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	terraform  = "terraform-1.15"
	openTofu   = "opentofu-1.11"
	// sudoerID is that of a user whom only these tests' /etc/passwd has.
	sudoerID = 61234
)

func TestMain(m *testing.M) { harness.Main(m) }

func checkout() string { return filepath.Dir(harness.Bin("")) }

// shell runs commands with its own variables and none of the test's.
type shell struct {
	home string
	env  []string
	// user is nil for root.
	user *syscall.Credential
}

// guard makes /usr and /etc read-only in the harness's mount namespace, so that
// a faulty installer cannot change them. It returns the sudoer's home.
var guard = sync.OnceValues(func() (string, error) {
	passwd, home := filepath.Join(os.TempDir(), "passwd"), filepath.Join(os.TempDir(), "sudoer")
	users, err := os.ReadFile("/etc/passwd")
	users = fmt.Appendf(users, "sudoer:x:%[1]d:%[1]d::%s:/bin/sh\n", sudoerID, home)
	err = errors.Join(err, os.WriteFile(passwd, users, 0o644), os.Chmod(os.TempDir(), 0o711), os.Mkdir(home, 0o700), os.Chown(home, sudoerID, sudoerID))
	for _, dir := range []string{"/usr", "/etc"} {
		err = errors.Join(err, unix.Mount(dir, dir, "", unix.MS_BIND|unix.MS_REC, ""), unix.Mount("", dir, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	}
	return home, errors.Join(err, unix.Mount(passwd, "/etc/passwd", "", unix.MS_BIND, ""))
})

// newShell returns a shell in an empty home, which the harness removes.
func newShell(t *testing.T, user *syscall.Credential) *shell {
	t.Helper()
	harness.Must(guard())(t)
	home := harness.Must(os.MkdirTemp("", "home"))(t)
	harness.Check(t, os.Chmod(home, 0o755))
	if user != nil {
		harness.Check(t, os.Chown(home, int(user.Uid), int(user.Gid)))
	}
	return &shell{home: home, user: user, env: []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + systemPath, "CHECKPOINT_DISABLE=1"}}
}

// newBuilder returns a shell of the checkout's owner, with that user's Go and caches.
func newBuilder(t *testing.T) *shell {
	t.Helper()
	owner := harness.Must(os.Stat(checkout()))(t).Sys().(*syscall.Stat_t)
	s := newShell(t, &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid})
	s.env = append(s.env, "PATH="+os.Getenv("PATH"), "INGLE_CACHE="+harness.Cached(""), "GOPROXY=off")
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS"} {
		value, ok := os.LookupEnv("INGLE_TEST_" + name)
		if !ok {
			t.Fatalf("INGLE_TEST_%s is not set; run `make test-install`", name)
		}
		s.env = append(s.env, name+"="+value)
	}
	return s
}

func (s *shell) path(elem ...string) string {
	return filepath.Join(append([]string{s.home}, elem...)...)
}

// command returns a Bash script that ends at its first failure. Its arguments are $1 and on.
func (s *shell) command(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.home, s.env, &syscall.SysProcAttr{Credential: s.user}
	return cmd
}

// run returns the output of a script that must succeed.
func (s *shell) run(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := s.command(script, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", script, args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// refuses checks that a script fails, and says why.
func (s *shell) refuses(t *testing.T, why, script string, args ...string) {
	t.Helper()
	out, err := s.command(script, args...).CombinedOutput()
	if err == nil {
		t.Errorf("%s %q succeeded", script, args)
	}
	harness.Contains(t, script, string(out), why)
}

func cli(t *testing.T, name string) string {
	t.Helper()
	return harness.Must(exec.LookPath(name))(t)
}

// release is what `make dist` wrote for linux/amd64, signed with a key of its own.
type release struct {
	dir, version, publicKey string
}

const sourceDate = "2024-03-04 05:06"

var built struct {
	sync.Once
	*release
}

func dist(t *testing.T) *release {
	t.Helper()
	built.Do(func() {
		s, version := newBuilder(t), os.Getenv("INGLE_TEST_VERSION")
		s.run(t, `gpg --batch --passphrase '' --quick-generate-key release@example.com ed25519 sign
			gpg --export >key.gpg
			make -C "$1" dist VERSION="$2" PLATFORMS=linux/amd64 DIST_DIR="$PWD/dist" GPG_KEY=release@example.com SOURCE_DATE_EPOCH="$(date -ud "$3" +%s)"`,
			checkout(), version, sourceDate)
		built.release = &release{dir: s.path("dist"), version: version, publicKey: s.path("key.gpg")}
	})
	if built.release == nil {
		t.Fatal("make dist failed in another test")
	}
	return built.release
}

// file returns the path of a file whose name has V for the version.
func (r *release) file(name string) string {
	return filepath.Join(r.dir, strings.Replace(name, "_V_", "_"+r.version+"_", 1))
}

// unpack leaves the tarball's tree in the shell's home, as "unpacked".
func (r *release) unpack(t *testing.T, s *shell) {
	t.Helper()
	s.run(t, `mkdir unpacked && tar -xzf "$1" -C unpacked --strip-components=1`, r.file("ingle_V_linux_amd64.tar.gz"))
}

// configure writes a configuration that only requires the provider.
func (s *shell) configure(t *testing.T, dir string) {
	t.Helper()
	s.run(t, `mkdir -p "$1" && echo "$2" >"$1/main.tf"`, dir, fmt.Sprintf("terraform {\n required_providers {\n ingle = { source = %q }\n }\n}", address))
}
