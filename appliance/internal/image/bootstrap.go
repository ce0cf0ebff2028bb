package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/ingle-sh/ingle/templates"
)

const debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

// finishHook runs on the host, with the new root as $1. It replaces the two
// files that mmdebstrap copies from the host. It also lifts the exclusion of
// documentation and restores the directories for manuals, without which some
// packages cannot be installed later.
const finishHook = `set -e; cd "$1"
rm -f etc/resolv.conf etc/hostname etc/dpkg/dpkg.cfg.d/99mmdebstrap
touch etc/resolv.conf etc/hostname
for n in 1 2 3 4 5 6 7 8; do mkdir -p usr/share/man/man$n; done`

// debianName matches the names of suites and packages, and nothing that
// mmdebstrap would take for an option, a file or a pattern.
var debianName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]*$`)

// Debian describes a minimal Debian system.
type Debian = templates.Debian

// BootstrapOptions adjust Bootstrap. The zero value is usable.
type BootstrapOptions struct {
	// Mirror is the http or https URL of a Debian mirror, which the image's apt
	// then uses too. The default is Debian's own, with security updates.
	Mirror string
	// Keyring is the file of keys that the mirror is verified with. The default
	// is that of the package debian-archive-keyring.
	Keyring string
	// Log receives mmdebstrap's output.
	Log io.Writer
}

// Bootstrap installs a Debian system, without documentation, into one layer in
// dir. It needs mmdebstrap and root. Packages run their scripts on the host, so
// spec must come from Ingle or the operator, never from a client.
func Bootstrap(ctx context.Context, spec Debian, dir string, opts BootstrapOptions) (*Image, error) {
	img, err := inWorkDir(dir, func(work string) (*Image, error) { return bootstrap(ctx, spec, work, opts) })
	if err != nil {
		return nil, fmt.Errorf("install Debian %s: %w", spec.Suite, err)
	}
	return img, nil
}

func bootstrap(ctx context.Context, spec Debian, work string, opts BootstrapOptions) (*Image, error) {
	if err := checkBootstrap(spec, opts.Mirror); err != nil {
		return nil, err
	}
	program, err := exec.LookPath("mmdebstrap")
	if err != nil {
		return nil, errors.New("mmdebstrap is missing: run `apt-get install mmdebstrap debian-archive-keyring`")
	}
	keys, err := os.ReadFile(cmp.Or(opts.Keyring, debianKeyring))
	if err != nil {
		return nil, fmt.Errorf("the keyring for Debian is missing: run `apt-get install debian-archive-keyring`: %w", err)
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("mmdebstrap needs root: run Ingle with sudo")
	}

	// Apt is given the keyring as its directory of trusted keys, since the
	// host's own may lack Debian's and hold those of third parties.
	scratch := filepath.Join(work, "tmp")
	keyDir := filepath.Join(scratch, "keys")
	if err := os.MkdirAll(keyDir, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(keyDir, "debian.gpg"), keys, 0o600); err != nil {
		return nil, err
	}
	tarball := filepath.Join(work, "root.tar")
	cmd := exec.CommandContext(ctx, program, bootstrapArgs(spec, keyDir, tarball, opts.Mirror)...)
	cmd.Dir, cmd.Env = scratch, bootstrapEnv(scratch)
	if err := runContained(cmd, opts.Log); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return rootImage(tarball), os.RemoveAll(scratch)
}

func checkBootstrap(spec Debian, mirror string) error {
	for _, name := range append([]string{spec.Suite}, spec.Packages...) {
		if !debianName.MatchString(name) {
			return fmt.Errorf("%q is not the name of a Debian suite or package", name)
		}
	}
	if mirror == "" {
		return nil
	}
	u, err := url.Parse(mirror)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(mirror, " ") {
		return errors.New(`the Debian mirror must be a URL such as "http://deb.debian.org/debian"`)
	}
	if u.User != nil {
		return errors.New("the Debian mirror's URL must not hold credentials, which every sandbox could read")
	}
	return nil
}

func bootstrapArgs(spec Debian, keyDir, tarball, mirror string) []string {
	args := []string{
		"--mode=root", "--variant=minbase", "--architectures=amd64", "--format=tar",
		"--keyring=" + keyDir, "--skip=check/signed-by",
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-include=/usr/share/doc/*/copyright",
		"--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/info/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*/LC_MESSAGES/*.mo",
		"--customize-hook=" + finishHook,
	}
	if len(spec.Packages) > 0 {
		args = append(args, "--include="+strings.Join(spec.Packages, ","))
	}
	args = append(args, spec.Suite, tarball)
	if mirror != "" {
		args = append(args, mirror)
	}
	return args
}

// bootstrapEnv passes on only what apt needs to reach the mirror. Proxies given
// this way, unlike apt options, are not written into the image.
func bootstrapEnv(scratch string) []string {
	env := []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR=" + scratch}
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		if value := cmp.Or(os.Getenv(name), os.Getenv(strings.ToUpper(name))); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// runContained runs cmd in PID and mount namespaces of its own. However it
// ends, the kernel has ended its descendants by the time this returns, and its
// mounts were never the host's: what it leaves is plain files, safe to remove.
func runContained(cmd *exec.Cmd, log io.Writer) error {
	var end tail
	cmd.Stdout = &end
	if log != nil {
		cmd.Stdout = io.MultiWriter(&end, log)
	}
	cmd.Stderr = cmd.Stdout
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWPID,
		Unshareflags: syscall.CLONE_NEWNS, // unlike a clone flag, also makes every mount private
		Setsid:       true,
		Pdeathsig:    syscall.SIGKILL,
	}
	// Pdeathsig fires when the thread that started the process ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("mmdebstrap: %w\n%s", err, &end)
	}
	return nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 1500
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-keep):]
	return len(p), nil
}

func (t *tail) String() string { return strings.ToValidUTF8(strings.TrimSpace(string(*t)), "") }
