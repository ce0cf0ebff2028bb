package install

import (
	"archive/zip"
	"bytes"
	"debug/buildinfo"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestTheArchives(t *testing.T) {
	t.Parallel()
	r, s := dist(t), newShell(t, nil)
	s.env = append(s.env, "TZ=UTC")
	provider := "terraform-provider-ingle_" + r.version

	for list, want := range map[string][]string{
		"SHA256SUMS":             {"ingle-cli_" + r.version + "_linux_amd64.zip", "ingle_" + r.version + "_amd64.deb", "ingle_" + r.version + "_linux_amd64.tar.gz"},
		provider + "_SHA256SUMS": {provider + "_linux_amd64.zip", provider + "_manifest.json"},
	} {
		harness.Equal(t, list, s.run(t, `cd "$1" && sha256sum --check "$2"`, r.dir, list), strings.Join(want, ": OK\n")+": OK")
		s.run(t, `gpg --batch --import "$1" && gpg --batch --verify "$2.sig" "$2"`, r.publicKey, r.file(list))
	}
	harness.Contains(t, "the manifest", s.run(t, `cat "$1"`, r.file(provider+"_manifest.json")), `"protocol_versions": ["6.0"]`)

	const ownersAndTimes = ` | tar -tv | awk '{print $2, $4, $5}' | sort -u`
	harness.Equal(t, "the tarball's entries", s.run(t, `gzip -dc "$1"`+ownersAndTimes, r.file("ingle_V_linux_amd64.tar.gz")), "root/root "+sourceDate)
	harness.Equal(t, "the .deb's entries", s.run(t, `dpkg-deb --fsys-tarfile "$1"`+ownersAndTimes, r.file("ingle_V_amd64.deb")), "root/root "+sourceDate)
	checkZip(t, r.file("ingle-cli_V_linux_amd64.zip"), "ingle")
	checkZip(t, r.file(provider+"_linux_amd64.zip"), "terraform-provider-ingle_v"+r.version)
}

// checkZip checks that a zip holds one program, built for release, and its notices.
func checkZip(t *testing.T, path, program string) {
	t.Helper()
	archive := harness.Must(zip.OpenReader(path))(t)
	defer archive.Close()
	var entries string
	for _, file := range archive.File {
		entries += fmt.Sprintln(file.Mode(), file.Modified.Format("2006-01-02 15:04"), file.Name)
	}
	harness.Equal(t, path, entries, "-rw-r--r-- "+sourceDate+" NOTICES.txt\n-rwxr-xr-x "+sourceDate+" "+program+"\n")
	content := harness.Must(fs.ReadFile(archive, program))(t)
	harness.Contains(t, program, harness.Must(buildinfo.Read(bytes.NewReader(content)))(t).String(), "-trimpath=true", "CGO_ENABLED=0", "GOOS=linux")
}

func TestTheDeb(t *testing.T) {
	t.Parallel()
	r, s := dist(t), newShell(t, nil)
	s.run(t, `dpkg-deb --raw-extract "$1" root && cd root && md5sum --quiet --check DEBIAN/md5sums`, r.file("ingle_V_amd64.deb"))
	harness.Contains(t, "the files", s.run(t, `cd root && find . -type f -printf '%m %P\n'`)+"\n",
		"755 usr/bin/ingle\n", "644 usr/lib/systemd/system/ingle.service\n", "644 etc/ingle/ingle.yaml\n", "755 DEBIAN/postinst\n",
		"644 usr/share/bash-completion/completions/ingle\n", "644 usr/share/doc/ingle/examples/quickstart/main.tf\n")
	harness.Contains(t, "the control files", s.run(t, `cat root/DEBIAN/{control,conffiles}`), "Package: ingle\n", "e2fsprogs", "/etc/ingle/ingle.yaml")
	harness.Contains(t, "the settings", s.run(t, `cat root/etc/ingle/ingle.yaml`), "\nvmm: firecracker\n")
	harness.Contains(t, "the notices", s.run(t, `cat root/usr/share/doc/ingle/*.txt`),
		"apt-get source linux", "GNU GENERAL PUBLIC LICENSE", "======== Go: LICENSE", "======== modernc.org/sqlite@", "======== xterm.LICENSE.txt")

	// Without KVM the doctor fails, after it has checked the guest files against their manifest.
	findings := s.run(t, `root/usr/bin/ingle doctor --config root/etc/ingle/ingle.yaml --data-dir data | tr -s ' ' || true`)
	harness.Contains(t, "the doctor's findings", findings, "ok guest kernel ", s.path("root/usr/lib/ingle/guest"))
}

func TestTheProviderMirror(t *testing.T) {
	t.Parallel()
	r := dist(t)
	server := httptest.NewTLSServer(http.FileServer(http.Dir(r.file("mirror"))))
	t.Cleanup(server.Close)

	for _, name := range []string{terraform, openTofu} {
		t.Run(name, func(t *testing.T) {
			s, tf := newShell(t, nil), cli(t, name)
			harness.Check(t, os.WriteFile(s.path("ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
			s.env = append(s.env, "SSL_CERT_FILE="+s.path("ca.pem"))
			s.configure(t, "work")
			s.run(t, `"$1" -chdir=work providers lock -fs-mirror="$2" -platform=linux_amd64`, tf, r.file("mirror"))

			// One lock file holds, wherever the provider comes from.
			const initialize = `rm -rf work/.terraform && "$1" -chdir=work init -lockfile=readonly && "$1" -chdir=work validate`
			for _, method := range []string{
				fmt.Sprintf("filesystem_mirror {\n path = %q\n}", r.file("mirror")),
				fmt.Sprintf("network_mirror {\n url = %q\n}", server.URL+"/"),
			} {
				harness.Check(t, os.WriteFile(s.path(".terraformrc"), []byte("provider_installation {\n"+method+"\n}\n"), 0o600))
				s.run(t, initialize, tf)
			}
			s.run(t, `rm .terraformrc && mkdir -p ".terraform.d/plugins/$2" && cp "$3" ".terraform.d/plugins/$2" && `+initialize,
				tf, address, r.file("terraform-provider-ingle_V_linux_amd64.zip"))
			s.run(t, `rm -r .terraform.d/plugins && tar -xzf "$2" -C .terraform.d --strip-components=3 --wildcards '*/share/terraform' && `+initialize,
				tf, r.file("ingle_V_linux_amd64.tar.gz"))
		})
	}
}

func TestDistRefusesBadInput(t *testing.T) {
	t.Parallel()
	s := newBuilder(t)
	for variable, why := range map[string]string{
		"VERSION=v1":                 "use one such as 1.2.3",
		"PLATFORMS=linux_amd64":      "is not a platform",
		"PACKAGES=rpm":               "rpm is not a package",
		"GPG_KEY=nobody@example.com": "no secret key",
		"SOURCE_DATE_EPOCH=today":    "not a number",
	} {
		s.refuses(t, why, `make -C "$1" dist DIST_DIR="$HOME/dist" PLATFORMS=linux/amd64 "$2"`, checkout(), variable)
	}
	s.run(t, `test ! -e dist`)
}

// The zips for other systems take minutes to compile. What breaks them is an import of the host's packages.
func TestClientsImportNothingOfTheHost(t *testing.T) {
	t.Parallel()
	s := newBuilder(t)
	for _, system := range []string{"darwin", "windows"} {
		// The list goes through a file, or it would bury an error of Go's.
		imports := s.run(t, `CGO_ENABLED=0 GOOS=$2 go list -C "$1" -deps -f '{{range .Imports}}{{println $.ImportPath "imports" .}}{{end}}' ./appliance/cmd/ingle ./provider/cmd/... >imports
			cat imports`, checkout(), system)
		for _, line := range importOfTheHost.FindAllString(imports, -1) {
			t.Errorf("on %s, %s", system, line)
		}
	}
}

var importOfTheHost = regexp.MustCompile(`(?m)^.* imports .*/appliance/internal/(auth|store|vmm|network|sparse)$`)
