package api

import (
	"errors"
	"strings"
	"testing"
)

func TestWorkspaceCheckNamesTheFieldAndTheCause(t *testing.T) {
	text, large := File{Content: new("x")}, File{Content: new(strings.Repeat("x", MaxInlineBytes))}
	dir := File{Source: "app", SHA256: strings.Repeat("a", 64), Directory: true}
	files := func(files map[string]File) Workspace { return Workspace{Files: files} }
	for _, c := range []struct {
		workspace    Workspace
		field, cause string
	}{
		{Workspace{SetupScript: "\ufeffecho a\r\n", Files: map[string]File{"/app": dir, "/app/.env": text}, DesiredState: SandboxPaused}, "", ""},
		{Workspace{SetupScript: "\xff\xfel\x00s\x00"}, "setup_script", "UTF-16"},
		{Workspace{Startup: Startup{StartCmd: "l\x00s\x00\n\x00"}}, "start_cmd", "UTF-16"},
		{Workspace{Startup: Startup{ReadyCmd: "echo a\x00"}}, "ready_cmd", "NUL"},
		{Workspace{SetupScript: strings.Repeat(":", MaxCommandBytes+1)}, "setup_script", "at most"},
		{Workspace{SetupTimeoutSeconds: -1}, "setup_timeout_seconds", "out of range"},
		{Workspace{DesiredState: SandboxStopped}, "desired_state", "paused"},
		{files(map[string]File{"notes": text}), `files["notes"]`, "absolute"},
		{files(map[string]File{"/a/": text}), `files["/a/"]`, "directory"},
		{files(map[string]File{"/a/../b": text}), `files["/a/../b"]`, `"/b"`},
		{files(map[string]File{"/a": text, "/a/b": text}), `files["/a/b"]`, "is a file"},
		{files(map[string]File{"/a": {}}), `files["/a"]`, "exactly one"},
		{files(map[string]File{"/a": large, "/b": text}), "files", "source"},
	} {
		err := c.workspace.Check()
		got, _ := errors.AsType[*Error](err)
		if (err == nil) != (c.field == "") || err != nil && (got.Field != c.field || !strings.Contains(got.Message, c.cause)) {
			t.Errorf("got %v, want an error about %q with %q", err, c.field, c.cause)
		}
	}
}

func TestCheckLogFiles(t *testing.T) {
	if err := CheckLogFiles([]string{"/var/log/a.log", "/b"}); err != nil {
		t.Error(err)
	}
	for _, second := range []string{"", "a.log", "/a", "/b/", "/b/../c", "/b\x00", "/" + strings.Repeat("x", 4095)} {
		if err := CheckLogFiles([]string{"/a", second}); err == nil || !strings.HasPrefix(err.Error(), "log_files[1]: ") {
			t.Errorf("%.20q: got %v", second, err)
		}
	}
	if err := CheckLogFiles(make([]string, MaxLogFiles+1)); err == nil || !strings.HasPrefix(err.Error(), "log_files: ") {
		t.Errorf("too many: got %v", err)
	}
}
