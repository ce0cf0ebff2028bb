// Package login begins an SSH session as sshd would: in the user's home, with
// the user's shell. It runs in the session's own process, as that user.
package login

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// EnterHome changes to the user's home, if there is one to enter.
func EnterHome() { _ = os.Chdir(os.Getenv("HOME")) }

// Shell replaces the process with the user's shell, which gets args. With none
// it is a login shell.
func Shell(args []string) error {
	passwd, _ := os.ReadFile("/etc/passwd") // an image may have none
	shell, err := choose(string(passwd), os.Getuid())
	if err != nil {
		return err
	}
	if err := errors.Join(os.Setenv("SHELL", shell), os.Setenv("LOGNAME", os.Getenv("USER"))); err != nil {
		return err
	}
	name := filepath.Base(shell)
	if len(args) == 0 {
		name = "-" + name
	}
	return fmt.Errorf("run %s: %w", shell, syscall.Exec(shell, append([]string{name}, args...), os.Environ()))
}

// choose returns the account's own shell, or else bash, or else sh. A shell that
// only refuses logins is passed over, since the API runs commands as any user.
func choose(passwd string, uid int) (string, error) {
	for _, name := range []string{shellOf(passwd, uid), "bash", "/bin/sh"} {
		if base := filepath.Base(name); base == "nologin" || base == "false" {
			continue
		}
		if shell, err := exec.LookPath(name); err == nil {
			return shell, nil
		}
	}
	return "", errors.New("the sandbox has no shell; add /bin/sh to its template")
}

func shellOf(passwd string, uid int) string {
	for line := range strings.Lines(passwd) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 7 && fields[2] == strconv.Itoa(uid) {
			return fields[6]
		}
	}
	return ""
}
