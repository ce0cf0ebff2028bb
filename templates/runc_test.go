package templates

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// containerConfig is what matters of runc's config.json.
type containerConfig struct {
	Process struct{ Args, Env []string }
	Mounts  []struct{ Destination string }
}

// throughRunc runs the docker template's wrapper in a new bundle, once for each
// command line, and returns what one of the files then holds.
func throughRunc(t *testing.T, config, result string, commands ...string) string {
	t.Helper()
	docker, _ := Lookup("docker")
	wrapper, system, bundle := t.TempDir(), t.TempDir(), t.TempDir()
	ca := filepath.Join(system, "ca.pem")
	for name, content := range map[string]string{
		filepath.Join(wrapper, "runc"):        strings.ReplaceAll(docker.Files["/usr/local/lib/ingle/docker/runc"], "/etc/ingle/ca.pem", ca),
		filepath.Join(system, "runc"):         "#!/bin/sh\nprintf %s \"$*\"",
		ca:                                    "",
		filepath.Join(bundle, "config.json"):  config,
		filepath.Join(bundle, "process.json"): `{"env":["A=b"]}`,
	} {
		if err := os.WriteFile(name, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, command := range commands {
		cmd := exec.CommandContext(t.Context(), filepath.Join(wrapper, "runc"), strings.Fields(command)...)
		cmd.Dir, cmd.Env = bundle, []string{"PATH=/opt/containerd/bin:" + wrapper + ":" + system + ":/usr/bin:/bin"}
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != command {
			t.Fatalf("runc was given %q, want %q (%v)", out, command, err)
		}
	}
	content, err := os.ReadFile(filepath.Join(bundle, result))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

const (
	create     = "create --bundle . id"
	dockerExec = "exec --process process.json id"
	// The argument looks like the places that the wrapper edits.
	plainContainer = `{"process":{"args":["\"env\":[\"{\"destination\":\"/dev\",\"type\":\"tmpfs\"}"],"env":["SSL_CERT_FILE=/own"]},` +
		`"mounts":[{"destination":"/dev","type":"tmpfs","options":["nosuid"]},{"destination":"/dev/pts"}]}`
)

func TestContainersGetTheCA(t *testing.T) {
	var before, after containerConfig
	for text, into := range map[string]*containerConfig{plainContainer: &before, throughRunc(t, plainContainer, "config.json", create, create): &after} {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			t.Fatalf("%v: %s", err, text)
		}
	}
	var mounts []string
	for _, mount := range after.Mounts {
		mounts = append(mounts, mount.Destination)
	}
	if want := []string{"/dev", "/dev/ingle/ca-certificates.crt", "/dev/ingle/ca.pem", "/dev/pts"}; !slices.Equal(mounts, want) {
		t.Errorf("the mounts are %q, want %q", mounts, want)
	}
	env := after.Process.Env
	if !slices.Contains(env, "PIP_CERT=/dev/ingle/ca-certificates.crt") || env[len(env)-1] != "SSL_CERT_FILE=/own" || !slices.Equal(after.Process.Args, before.Process.Args) {
		t.Errorf("the process is %q", after.Process)
	}
	if got := throughRunc(t, plainContainer, "process.json", create, dockerExec); !strings.Contains(got, `"PIP_CERT=`) || !json.Valid([]byte(got)) {
		t.Errorf("the process of docker exec is %s", got)
	}
}

func TestContainersThatCannotHaveTheCAAreLeftAlone(t *testing.T) {
	for _, config := range []string{
		strings.Replace(plainContainer, `"type":"tmpfs"`, `"type":"bind"`, 1),
		strings.Replace(plainContainer, `"mounts"`, `"linux":{"uidMappings":[]},"mounts"`, 1),
	} {
		if got := throughRunc(t, config, "config.json", create); got != config {
			t.Errorf("%s became %s", config, got)
		}
		if got := throughRunc(t, config, "process.json", create, dockerExec); strings.Contains(got, "ingle") {
			t.Errorf("with %s, the process of docker exec is %s", config, got)
		}
	}
}
