package clients

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// typescriptSDK returns the node_modules that the SDK's tarball is installed in.
func typescriptSDK(t testing.TB) string {
	t.Helper()
	modules := harness.Bin("typescript-sdk/node_modules")
	if _, err := os.Stat(modules); err != nil {
		t.Fatalf("%v; run `make sdk`", err)
	}
	return modules
}

// typescriptProgram returns a command that runs a module of testdata/typescript
// in a directory of its own, where the SDK is all that it can import.
func typescriptProgram(t testing.TB, a *harness.Appliance, module string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := program(t, a, "node", append([]string{"--test-reporter=spec", module}, args...)...)
	cmd.Dir = t.TempDir()
	harness.Check(t, os.CopyFS(cmd.Dir, os.DirFS("testdata/typescript")))
	harness.Check(t, os.Symlink(typescriptSDK(t), filepath.Join(cmd.Dir, "node_modules")))
	return cmd
}

func TestTypeScript(t *testing.T) {
	t.Parallel()
	const inline, named, password = "ts-inline-value", "ts-named-value", "ts-registry-password"
	a := harness.Shared(t)
	upstream := harness.Serve(t, harness.OpenAI, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	secret := harness.Must(a.Client.CreateSecret(t.Context(), api.SecretCreate{
		SecretSpec: api.SecretSpec{Name: "ts-named", Hosts: []string{harness.OpenAI}, Auth: &api.SecretAuth{Type: api.AuthBearer}}, Value: named,
	}))(t)

	image := harness.PrivateImage(t, password)
	fixtures := harness.Must(json.Marshal(map[string]string{
		"template": sdkTemplate(t, a), "secret": secret.Name, "inline": inline, "host": harness.OpenAI, "image": image, "password": password,
	}))(t)
	t.Log(succeed(t, typescriptProgram(t, a, "sdk.mjs", string(fixtures))))

	var sent []string
	for _, r := range upstream.Requests() {
		sent = append(sent, r.Header.Get("Authorization"))
	}
	harness.Equal(t, "credentials that the upstream got", strings.Join(sent, ", "), "Bearer "+inline+", Bearer "+named)
}

func TestTypeScriptLargeFile(t *testing.T) {
	t.Parallel()
	const size, maxPeakMiB = 1 << 30, 256
	a := harness.Shared(t)
	sb := a.Sandbox(t, api.SandboxSpec{Size: api.Size{DiskMiB: 2048}})
	cmd := typescriptProgram(t, a, "large.mjs", sb.ID)
	path := filepath.Join(cmd.Dir, "large.bin")

	want, got := sha256.New(), sha256.New()
	source := harness.Must(os.Create(path))(t)
	harness.Must(io.CopyN(io.MultiWriter(source, want), rand.NewChaCha8([32]byte{}), size))(t)
	harness.Check(t, source.Close())

	var report struct{ Size, UpSeconds, DownSeconds, PeakMiB int }
	harness.Check(t, json.Unmarshal([]byte(succeed(t, cmd)), &report))
	t.Logf("%+v", report)
	harness.Equal(t, "size in the sandbox", report.Size, size)
	if report.PeakMiB == 0 || report.PeakMiB > maxPeakMiB {
		t.Errorf("the peak RSS was %d MiB; want at most %d", report.PeakMiB, maxPeakMiB)
	}
	copied := harness.Must(os.Open(path))(t)
	defer copied.Close()
	harness.Must(io.Copy(got, copied))(t)
	harness.Equal(t, "checksum", fmt.Sprintf("%x", got.Sum(nil)), fmt.Sprintf("%x", want.Sum(nil)))
}

// The SDK passes fields through, so only its declarations can fall behind the API.
func TestTypeScriptDeclaresEveryField(t *testing.T) {
	declarations := string(harness.Must(os.ReadFile(filepath.Join(typescriptSDK(t), "@ingle-sh/sdk/build/types.d.ts")))(t))
	for interfaces, value := range map[string]any{
		"SandboxInfo|SandboxSpec|SandboxUpdate": api.Sandbox{}, "SandboxUpdate": api.SandboxUpdate{}, "Snapshot": api.Snapshot{},
		"InlineSecret": api.InlineSecret{}, "SecretAuth": api.SecretAuth{}, "SecretScope": api.SecretScope{}, "EgressRule": api.EgressRule{},
		"FileSpec": api.File{}, "FileInfo": api.FileInfo{}, "Preparation": api.Preparation{}, "Usage": api.Usage{},
		"CommandInfo": api.CommandInfo{}, "Token": api.Token{}, "PreviewInfo|PreviewSpec": api.Preview{}, "PreviewToken": api.PreviewToken{},
		"NetworkEvent": api.NetworkEvent{}, "AuditEvent": api.AuditEvent{},
	} {
		declared := strings.Join(regexp.MustCompile(`(?s)interface (`+interfaces+`) .*?\n}`).FindAllString(declarations, -1), "")
		for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && !strings.Contains(declared, " "+name+":") && !strings.Contains(declared, " "+name+"?:") {
				t.Errorf("%s lacks the field %s of %T; add it in appliance/sdk/typescript/src/types.ts", interfaces, name, value)
			}
		}
	}
}
