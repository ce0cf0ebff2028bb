package startup

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func run(t *testing.T, args []string) (string, int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	output, err := cmd.Output()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func TestScriptsRunAsSaved(t *testing.T) {
	for name, c := range map[string]struct {
		args   []string
		output string
		code   int
	}{
		"plain":                  {Script("false\necho 'a  b' \"$#\""), "a  b 0\n", 0},
		"setup stops":            {SetupScript("echo a\nfalse\necho b"), "a\n", 1},
		"CRLF and a mark":        {Script("\ufeffif true; then\r\n echo a\r\nfi\r\n"), "a\n", 0},
		"leading dash":           {Script("-x; echo a"), "a\n", 0},
		"interpreter":            {Script("\ufeff#!/bin/cat\r\n100% $HOME \\n\r\n"), "#!/bin/cat\n100% $HOME \\n\n", 0},
		"interpreter's argument": {Script("#! /bin/sh\t-e \necho a\n(exit 7)\necho b"), "a\n", 7},
		"interpreter decides":    {SetupScript("#!/usr/bin/env sh\nfalse\necho b"), "b\n", 0},
		"no such interpreter":    {Script("#!/no/such\n"), "", 127},
	} {
		if output, code := run(t, c.args); output != c.output || code != c.code {
			t.Errorf("%s: got %q and exit code %d, want %q and %d", name, output, code, c.output, c.code)
		}
	}
}

func TestScriptLeavesNoFile(t *testing.T) {
	output, _ := run(t, Script("#!/bin/sh\necho $0\nkill -TERM $PPID $$"))
	path := strings.TrimSpace(output)
	if _, err := os.Stat(path); !strings.HasPrefix(path, "/dev/shm/") || !os.IsNotExist(err) {
		t.Errorf("the script was %q, and looking for it gives %v", path, err)
	}
}
