// Package startup runs users' scripts in a guest: those that set it up, start
// its long-running process and tell when that is ready.
package startup

import "strings"

// runInterpreter takes a script and then its interpreter as arguments. Some
// interpreters read only a real file, so the script is one while it runs. It is
// in memory, so it never reaches a disk or a template's layer. The shell
// outlasts the signals that end the interpreter, to remove it.
const runInterpreter = `dir=$(command -p mktemp -d /dev/shm/ingle-script.XXXXXX) || exit 126
trap 'command -p rm -rf "$dir"' EXIT
trap : HUP INT TERM
printf %s "$1" >"$dir/script" || exit 126
shift
"$@" "$dir/script"`

// Script returns the arguments that run a user's script: by its "#!" line, or
// else by /bin/sh. A byte-order mark is dropped, and CRLF is read as LF.
func Script(text string) []string { return script(text, "-c") }

// SetupScript is Script, but /bin/sh stops at the first command that fails.
func SetupScript(text string) []string { return script(text, "-ec") }

func script(text, shellFlags string) []string {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	line, _, _ := strings.Cut(text, "\n")
	line, marked := strings.CutPrefix(line, "#!")
	if line = strings.Trim(line, " \t"); !marked || line == "" {
		// "--" keeps a script that starts with a dash from being read as options.
		return []string{"/bin/sh", shellFlags, "--", text}
	}
	args := []string{"/bin/sh", "-c", runInterpreter, "sh", text}
	// As for the kernel, all that follows the interpreter is one argument.
	if end := strings.IndexAny(line, " \t"); end >= 0 {
		return append(args, line[:end], strings.TrimLeft(line[end:], " \t"))
	}
	return append(args, line)
}
