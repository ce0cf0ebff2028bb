package api

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxPathBytes is the longest path that Linux takes.
const maxPathBytes = 4095

// CheckScript checks text that a shell or an interpreter will run.
func CheckScript(field, text string) error {
	// The mark of UTF-16 is not valid UTF-8, so JSON turns it into two replacement characters.
	marked := slices.ContainsFunc([]string{"\xff\xfe", "\xfe\xff", "\ufffd\ufffd"}, func(mark string) bool { return strings.HasPrefix(text, mark) })
	switch {
	case marked || strings.Count(text, "\x00") > max(1, len(text)/3):
		return Invalid(field, "looks like UTF-16, which a shell cannot read; save it as UTF-8")
	case !utf8.ValidString(text):
		return Invalid(field, "is not valid UTF-8; save it as UTF-8")
	}
	return CheckWord(field, text)
}

func checkSeconds(field string, seconds int) error {
	if seconds < 0 || seconds > MaxTimeoutSeconds {
		return Invalid(field, "%d is out of range; use 1 to %d, or 0 for the default", seconds, MaxTimeoutSeconds)
	}
	return nil
}

// Check checks the commands and their timeout.
func (s Startup) Check() error {
	if err := CheckScript("start_cmd", s.StartCmd); err != nil {
		return err
	}
	if err := CheckScript("ready_cmd", s.ReadyCmd); err != nil {
		return err
	}
	return checkSeconds("ready_timeout_seconds", s.ReadyTimeoutSeconds)
}

// Check checks a workspace, but not that its uploads exist.
func (w Workspace) Check() error {
	if err := checkPlacedFiles(w.Files); err != nil {
		return err
	}
	if err := CheckScript("setup_script", w.SetupScript); err != nil {
		return err
	}
	if err := checkSeconds("setup_timeout_seconds", w.SetupTimeoutSeconds); err != nil {
		return err
	}
	if w.SetupVersion < 0 {
		return Invalid("setup_version", "is negative; use 0 or more")
	}
	if w.DesiredState != "" && w.DesiredState != SandboxRunning && w.DesiredState != SandboxPaused {
		return Invalid("desired_state", "%q is not a state to ask for; use %q or %q", w.DesiredState, SandboxRunning, SandboxPaused)
	}
	return w.Startup.Check()
}

// CheckLogFiles checks a sandbox's log files.
func CheckLogFiles(paths []string) error {
	if len(paths) > MaxLogFiles {
		return Invalid("log_files", "has %d paths; use at most %d", len(paths), MaxLogFiles)
	}
	for i, name := range paths {
		field := fmt.Sprintf("log_files[%d]", i)
		switch {
		case len(name) > maxPathBytes:
			return Invalid(field, "has %d bytes; use at most %d", len(name), maxPathBytes)
		case slices.Contains(paths[:i], name):
			return Invalid(field, "is in the list twice; remove one")
		}
		if err := checkPlacedPath(field, name, nil); err != nil {
			return err
		}
	}
	return nil
}

func checkPlacedFiles(files map[string]File) error {
	if len(files) > MaxFiles {
		return Invalid("files", "has %d entries; use at most %d, or place a directory", len(files), MaxFiles)
	}
	inline := 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, field := files[name], Key("files", name)
		if err := checkPlacedPath(field, name, files); err != nil {
			return err
		}
		if err := file.Check(field); err != nil {
			return err
		}
		inline += len(file.Inline())
	}
	if inline > MaxInlineBytes {
		return Invalid("files", "has %d bytes of content; use at most %d, and give larger files as a source", inline, MaxInlineBytes)
	}
	return nil
}

func checkPlacedPath(field, name string, files map[string]File) error {
	switch {
	case len(name) > maxPathBytes:
		return Invalid("files", "has a path of %d bytes; use at most %d", len(name), maxPathBytes)
	case strings.ContainsRune(name, 0):
		return Invalid(field, "has a NUL byte in its path; remove it")
	case !path.IsAbs(name):
		return Invalid(field, "is not an absolute path in the sandbox; start it with '/', as in \"/workspace/notes.txt\"")
	case strings.HasSuffix(name, "/") && !files[name].Directory:
		return Invalid(field, "names a directory; add the file's own name")
	case path.Clean(name) != name:
		return Invalid(field, "is not in its simplest form; write %q", path.Clean(name))
	}
	for parent := path.Dir(name); parent != "/"; parent = path.Dir(parent) {
		if file, ok := files[parent]; ok && !file.Directory {
			return Invalid(field, "is inside %q, which is a file; move one of them", parent)
		}
	}
	return nil
}
