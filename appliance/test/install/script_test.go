package install

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestTheInstallScript(t *testing.T) {
	t.Parallel()
	r, unpacker := dist(t), newShell(t, nil)
	r.unpack(t, unpacker)
	script := unpacker.path("unpacked/install.sh")

	t.Run("a user installs at home, and removes it", func(t *testing.T) {
		s := newShell(t, &syscall.Credential{Uid: sudoerID, Gid: sudoerID})
		harness.Contains(t, "what it says", s.run(t, `"$1"`, script), "Add "+s.path(".local/bin")+" to your PATH", "ingle serve")
		harness.Equal(t, "the version", s.run(t, `.local/bin/ingle --version`), "ingle "+r.version)
		harness.Equal(t, "a unit for root in a user's home", s.run(t, `find . -name '*.service'`), "")
		s.refuses(t, "cannot write", `"$1" --prefix "$2"`, script, unpacker.path("roots"))
		s.run(t, `.local/lib/ingle/install.sh --uninstall`)
		harness.Equal(t, "the files that are left", s.run(t, `find . -type f`), "")
	})

	t.Run("under sudo the provider is the user's", func(t *testing.T) {
		s, home := newShell(t, nil), harness.Must(guard())(t)
		s.env = append(s.env, fmt.Sprint("SUDO_UID=", sudoerID), fmt.Sprint("SUDO_GID=", sudoerID))
		s.run(t, `"$1" --prefix "$HOME/two words"`, script)
		harness.Equal(t, "the owner in the user's home", s.run(t, `find "$1" -printf '%U\n' | sort -u`, home), fmt.Sprint(sudoerID))
		s.run(t, `test -x "$1"/.terraform.d/plugins/"$2"/*/linux_amd64/terraform-provider-ingle_v* && test ! -e .terraform.d`, home, address)
		harness.Contains(t, "the unit", s.run(t, `cat two*/lib/systemd/system/ingle.service`),
			fmt.Sprintf("ExecStart=%q serve --config %q", s.path("two words/bin/ingle"), s.path("two words/etc/ingle/ingle.yaml")))
	})

	t.Run("an image keeps its settings and data", func(t *testing.T) {
		s := newShell(t, nil)
		s.run(t, `"$1" --destdir image && mkdir -p image/var/lib/ingle && echo work >image/var/lib/ingle/ingle.db
			echo 'log-format: json' >>image/etc/ingle/ingle.yaml`, script)
		harness.Equal(t, "the home", s.run(t, `ls -A`), "image")
		harness.Contains(t, "the unit", s.run(t, `cat image/usr/local/lib/systemd/system/ingle.service`), "ExecStart=\"/usr/local/bin/ingle\" serve\n")
		for _, name := range []string{terraform, openTofu} {
			s.configure(t, name)
			s.run(t, `XDG_DATA_DIRS=$HOME/image/usr/local/share "$1" -chdir="$2" init`, cli(t, name), name)
		}
		harness.Contains(t, "a second install", s.run(t, `"$1" --destdir=image`, script), "Kept your settings")
		harness.Contains(t, "the removal", s.run(t, `make -C "$1" uninstall DESTDIR="$HOME/image"`, checkout()), "Kept "+s.path("image/var/lib/ingle"))
		harness.Equal(t, "what is left", s.run(t, `find image -type f | sort | xargs tail -qn 1`), "log-format: json\nwork")
	})

	t.Run("another build of a version comes with advice that works", func(t *testing.T) {
		s := newShell(t, nil)
		s.run(t, `"$1" --prefix "$HOME/opt" && echo other >>"$(find .terraform.d -name NOTICES.txt)" && rm -r opt`, script)
		for _, name := range []string{terraform, openTofu} {
			s.configure(t, name)
			s.run(t, `"$1" -chdir="$2" init`, cli(t, name), name)
		}
		harness.Contains(t, "what it says", s.run(t, `"$1" --prefix "$HOME/opt"`, script), "delete this provider's block from .terraform.lock.hcl")
		for _, name := range []string{terraform, openTofu} {
			s.refuses(t, "checksums", `"$1" -chdir="$2" init -upgrade`, cli(t, name), name)
			s.run(t, `cd "$2" && sed -i '/^provider "terraform.local/,/^}/d' .terraform.lock.hcl && "$1" init && "$1" validate`, cli(t, name), name)
		}
	})

	t.Run("bad input changes nothing", func(t *testing.T) {
		s := newShell(t, nil)
		for flags, why := range map[string]string{
			`--prefix opt`:                   "absolute path",
			`--prefix`:                       "needs a directory",
			`--prefx "$HOME"`:                "--prefx is not an option",
			`--prefix "$HOME/100%"`:          "a systemd unit cannot name",
			`--prefix "$HOME" --uninstall`:   "has installed nothing",
			`--destdir "$HOME" --prefix "/"`: "absolute path below /",
		} {
			s.refuses(t, why, `"$1" `+flags, script)
		}
		harness.Equal(t, "the home", s.run(t, `ls -A`), "")
	})
}
