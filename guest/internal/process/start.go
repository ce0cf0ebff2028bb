package process

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/internal/identity"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// start forks a command. A program that cannot be run is no error: as in a
// shell, it is a command that ends with code 126 or 127 and has no pid.
func (c *Command) start(spec protocol.Command) error {
	if len(spec.Args) == 0 {
		return protocol.Invalid("args", "is empty; name the program to run")
	}
	account, err := identity.LookupAccount(spec.User)
	if err != nil {
		return err
	}
	dir := cmp.Or(spec.WorkingDir, "/")
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return protocol.Invalid("working_dir", fmt.Sprintf("%s is not a directory in the sandbox; create it or use another", dir))
	}
	env := map[string]string{"PATH": defaultPath, "HOME": account.Home, "USER": account.Name, "LANG": "C.UTF-8"}
	maps.Copy(env, identity.TrustEnv())
	maps.Copy(env, spec.Env)

	var ours, theirs []*os.File
	var pipes map[byte]*os.File
	if spec.Terminal != nil {
		if c.terminal, err = openTerminal(account, *spec.Terminal); err != nil {
			return err
		}
		c.stdin, theirs = c.terminal.input, slices.Repeat([]*os.File{c.terminal.device}, 3)
	} else {
		if ours, theirs, err = openPipes(account); err != nil {
			return err
		}
		defer closeAll(theirs)
		c.stdin, pipes = ours[0], map[byte]*os.File{protocol.FrameStdout: ours[1], protocol.FrameStderr: ours[2]}
		if !spec.OpenStdin {
			c.closeStdin()
		}
	}

	program, err := lookPath(spec.Args[0], env["PATH"], dir)
	if err == nil {
		c.pid, err = syscall.ForkExec(program, spec.Args, &syscall.ProcAttr{
			Dir:   dir,
			Env:   environ(env),
			Files: []uintptr{theirs[0].Fd(), theirs[1].Fd(), theirs[2].Fd()},
			Sys: &syscall.SysProcAttr{
				Setsid:     true,
				Setctty:    c.terminal != nil, // its stdin
				Credential: &syscall.Credential{Uid: account.UID, Gid: account.GID, Groups: account.Groups},
			},
		})
	}
	if err != nil {
		closeAll(ours)
		c.failedToRun(spec.Args[0], err)
		return nil
	}
	go c.supervise(pipes, spec.Timeout)
	return nil
}

// openPipes returns the agent's and the command's ends of stdin, stdout and
// stderr. The account owns them, so that the command can open /dev/stdout.
func openPipes(account identity.Account) (ours, theirs []*os.File, err error) {
	for fd := range 3 {
		r, w, err := os.Pipe()
		if err == nil {
			if fd == 0 {
				r, w = w, r
			}
			ours, theirs = append(ours, r), append(theirs, w)
			err = w.Chown(int(account.UID), int(account.GID))
		}
		if err != nil {
			closeAll(slices.Concat(ours, theirs))
			return nil, nil, err
		}
	}
	return ours, theirs, nil
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func environ(env map[string]string) []string {
	pairs := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}

// lookPath searches the command's PATH, which is not the agent's.
func lookPath(name, path, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, entry := range filepath.SplitList(path) {
		if !filepath.IsAbs(entry) {
			entry = filepath.Join(dir, entry)
		}
		program := filepath.Join(entry, name)
		if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return program, nil
		}
	}
	return "", unix.ENOENT
}

func (c *Command) failedToRun(program string, cause error) {
	code := 126
	if errors.Is(cause, unix.ENOENT) {
		code = 127
	}
	c.ended = true
	kind := protocol.FrameStderr
	if c.terminal != nil {
		kind = protocol.FrameStdout
	}
	c.log.write(kind, fmt.Appendf(nil, "cannot run %s: %v\n", program, cause))
	c.finish(protocol.Exit{Code: code})
}
