package tools

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const packages = "https://" + harness.Packages

// registry binds $TOKEN to a private registry of files. Its user is "agent".
func (g *guest) registry(t *testing.T, authType string, files map[string]string) {
	token := g.credential()
	g.bind(t, "TOKEN", token, onHost(harness.Packages, authType))
	header := "Bearer " + token
	if authType == api.AuthBasic {
		header = g.basic("agent", token)
	}
	harness.Serve(t, harness.Packages, demand(t, func(w http.ResponseWriter, r *http.Request) {
		if content, ok := files[r.URL.Path]; ok {
			http.ServeContent(w, r, "", time.Now(), strings.NewReader(content))
		} else {
			http.NotFound(w, r)
		}
	}, header))
}

func (g *guest) pip(t *testing.T) {
	const name = "greet-1.0-py3-none-any.whl"
	pkg := wheel(t)
	g.registry(t, api.AuthBasic, map[string]string{
		"/simple/greet/": fmt.Sprintf(`<!DOCTYPE html><a href="/%s#sha256=%x">%[1]s</a>`, name, sha256.Sum256([]byte(pkg))),
		"/" + name:       pkg,
	})
	g.prints(t, "PIP_INDEX_URL=https://agent:$TOKEN@"+harness.Packages+"/simple pip install greet >&2; python3 -c 'import greet; print(greet.WORD)'", "from pip")
}

func (g *guest) npm(t *testing.T) {
	pkg := gzipped(t, must(harness.Tar(
		harness.File("package/package.json", 0o644, `{"name": "@acme/greet", "version": "1.0.0"}`),
		harness.File("package/index.js", 0o644, `module.exports = "from npm"`)))(t))
	sum := sha512.Sum512([]byte(pkg))
	g.registry(t, api.AuthBearer, map[string]string{
		"/@acme/greet": fmt.Sprintf(`{"name": "@acme/greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "@acme/greet", "version": "1.0.0",
			"dist": {"tarball": "%s/greet.tgz", "integrity": "sha512-%s"}}}}`, packages, base64.StdEncoding.EncodeToString(sum[:])),
		"/greet.tgz": pkg,
	})
	g.write(t, "/root/.npmrc", "600", strings.NewReader("registry="+packages+"\n//"+harness.Packages+"/:_authToken=${TOKEN}\n"))
	g.prints(t, `mkdir app; cd app; npm install @acme/greet >&2; node -p 'require("@acme/greet")'`, "from npm")
}

func (g *guest) apt(t *testing.T) {
	const control = "Package: greet\nVersion: 1.0\nArchitecture: all\nMaintainer: none\nDescription: greets\n"
	pkg := deb(t, control)
	g.registry(t, api.AuthBasic, map[string]string{
		"/apt/Packages.gz": gzipped(t, fmt.Appendf(nil, "%sFilename: greet.deb\nSize: %d\nSHA256: %x\n", control, len(pkg), sha256.Sum256([]byte(pkg)))),
		"/apt/greet.deb":   pkg,
	})
	g.sh(t, "rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] "+packages+"/apt /' >/etc/apt/sources.list; "+
		"echo machine "+harness.Packages+" login agent password $TOKEN >/etc/apt/auth.conf")
	g.prints(t, "apt-get update >&2; apt-get install -y greet >&2; greet", "from apt")
}

func gzipped(t *testing.T, content []byte) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(content))(t)
	check(t, w.Close())
	return out.String()
}

func wheel(t *testing.T) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, content := range map[string]string{
		"greet.py":                     "WORD = 'from pip'\n",
		"greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
		"greet-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greet-1.0.dist-info/RECORD":   "",
	} {
		must(io.WriteString(must(w.Create(name))(t), content))(t)
	}
	check(t, w.Close())
	return out.String()
}

// deb returns a Debian package with a program and a script that runs at its install.
func deb(t *testing.T, control string) string {
	archive := "!<arch>\n"
	for _, member := range [][2]string{
		{"debian-binary", "2.0\n"},
		{"control.tar", string(must(harness.Tar(harness.File("./control", 0o644, control), harness.File("./postinst", 0o755, "#!/bin/sh\necho from apt >/etc/greeting\n")))(t))},
		{"data.tar", string(must(harness.Tar(harness.File("./usr/bin/greet", 0o755, "#!/bin/sh\ncat /etc/greeting\n")))(t))},
	} {
		archive += fmt.Sprintf("%-16s%-12d%-6d%-6d%-8d%-10d`\n%s", member[0], 0, 0, 0, 644, len(member[1]), member[1])
	}
	return archive
}
