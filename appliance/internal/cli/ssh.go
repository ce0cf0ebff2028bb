package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/internal/ssh/sshconfig"
)

func (a *app) sshCommands() []*cobra.Command {
	return []*cobra.Command{a.sshCommand(), a.sshConfigCommand(), a.sshProxyCommand(), a.sshHostKeyCommand(), a.portForwardCommand()}
}

func (a *app) sshCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                   "ssh [flags] [USER@]SANDBOX [-- COMMAND]",
		DisableFlagsInUseLine: true,
		Short:                 "Connect to a sandbox with OpenSSH",
		Long: "Run OpenSSH with the options of 'ingle ssh-config', and none from your own files.\n" +
			"The user's shell runs the command. The exit code is the command's, or 255 if ssh fails.",
		Example: "  ingle ssh agent\n  ingle ssh dev@agent -- 'make test | tail'\n  ingle ssh -t agent -- top",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash != 1 && (dash != -1 || len(args) != 1) {
				return usagef("name one sandbox, and put -- before any command, as in: ingle ssh NAME -- ls -l")
			}
			return nil
		},
	}
	tty := cmd.Flags().BoolP("tty", "t", false, "run the command on a terminal")
	extra := cmd.Flags().StringArrayP("option", "o", nil, "give ssh an `OPTION` of ssh_config, such as 'LocalForward 8080 localhost:80' (repeatable)")
	return a.withClient(cmd, func(ctx context.Context, _ *client.Client, args []string) error {
		options, ref := *extra, args[0]
		if at := strings.LastIndex(ref, "@"); at >= 0 {
			ref = ref[at+1:]
		}
		// The name goes into the ProxyCommand, which a shell runs.
		if err := api.CheckName(ref); err != nil && !api.IsID(ref) {
			return usagef("%v", err)
		}
		sshArgs := []string{"-F", "none"}
		if *tty {
			sshArgs = append(sshArgs, "-tt")
		}
		if user, named := strings.CutSuffix(args[0], "@"+ref); named {
			sshArgs = append(sshArgs, "-l", cmp.Or(user, sshconfig.DefaultUser))
		}
		config, err := a.sshClient(sshconfig.DefaultSuffix)
		if err != nil {
			return err
		}
		ours, err := config.Options()
		if err != nil {
			return err
		}
		for _, option := range append(options, ours...) { // the first value wins
			sshArgs = append(sshArgs, "-o", option)
		}
		return a.runSSH(ctx, append(append(sshArgs, "--", ref+config.Suffix), args[1:]...))
	})
}

// runSSH runs OpenSSH on our streams, and passes on its exit code.
func (a *app) runSSH(ctx context.Context, args []string) error {
	ssh := exec.CommandContext(ctx, "ssh", args...)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = a.stdin, a.stdout, a.stderr
	if runtime.GOOS != "windows" {
		ssh.Cancel = func() error { return ssh.Process.Signal(syscall.SIGTERM) } // so that it restores the terminal
	}
	err := ssh.Run()
	switch exit, ended := errors.AsType[*exec.ExitError](err); {
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("ssh is not on PATH; install OpenSSH 8.5 or later, or use 'ingle shell'")
	case ctx.Err() != nil:
		return ctx.Err()
	case ended && exit.Exited():
		return exitStatus(exit.ExitCode())
	case err != nil:
		return fmt.Errorf("run ssh: %w", err)
	}
	return nil
}

func (a *app) sshConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh-config",
		Short: "Print what ssh, scp, sftp and rsync need to reach SANDBOX.ingle",
		Long: "Print a Host block for ~/.ssh/config. It holds no key, and keeps the connection flags\n" +
			"that you give. With --api-key-file it needs no variable, so it also serves editors.",
		Example: "  ingle ssh-config > ~/.ssh/ingle    # and put 'Include ingle' first in ~/.ssh/config\n  ssh agent.ingle",
		Args:    argCount(0, 0),
	}
	suffix := cmd.Flags().String("suffix", sshconfig.DefaultSuffix, "end host names with `SUFFIX`; give each appliance its own")
	return a.withClient(cmd, func(context.Context, *client.Client, []string) error {
		config, err := a.sshClient(*suffix)
		if err != nil {
			return err
		}
		block, err := config.Block()
		if err == nil {
			_, err = io.WriteString(a.stdout, block)
		}
		return err
	})
}

// sshClient says how OpenSSH runs this program, from any directory.
func (a *app) sshClient(suffix string) (config sshconfig.Client, err error) {
	config = sshconfig.Client{Suffix: suffix, Windows: runtime.GOOS == "windows"}
	if config.Program, err = os.Executable(); err != nil {
		return config, fmt.Errorf("find this program: %w", err)
	}
	way := a.connection
	if way.apiKeyFile != "" {
		// A key goes to its own appliance, whatever the environment says later.
		env := client.ConfigFromEnv()
		way.endpoint, way.caFile = cmp.Or(way.endpoint, env.Endpoint), cmp.Or(way.caFile, env.CAFile)
		way.team = a.team()
	}
	if way.endpoint != "" {
		config.Flags = []string{"--endpoint", strings.TrimSpace(way.endpoint)}
	}
	if way.team != "" {
		config.Flags = append(config.Flags, "--team", strings.TrimSpace(way.team))
	}
	for _, file := range []struct{ flag, path string }{{"--api-key-file", way.apiKeyFile}, {"--ca-file", way.caFile}} {
		if file.path == "" {
			continue
		}
		path, err := filepath.Abs(file.path)
		if err != nil {
			return config, err
		}
		config.Flags = append(config.Flags, file.flag, path)
	}
	return config, nil
}

func (a *app) sshProxyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh-proxy SANDBOX",
		Short: "Carry SSH to a sandbox, as a ProxyCommand",
		Long:  "Carry SSH between standard input and output and a sandbox. 'ingle ssh-config' sets it up.",
		Args:  argCount(1, 1),
	}
	suffix := cmd.Flags().String("suffix", "", "take `SUFFIX` off the end of SANDBOX")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		tunnel, err := c.DialSSH(ctx, strings.TrimSuffix(args[0], *suffix))
		if err != nil {
			return err
		}
		defer tunnel.Close()
		if !isTerminal(a.stdin) {
			// Ctrl-C is for the client. In sftp it ends a transfer, not the connection.
			signal.Ignore(os.Interrupt)
			defer signal.Reset(os.Interrupt)
		}
		defer context.AfterFunc(ctx, func() { _ = tunnel.Close() })()
		// A read of stdin cannot be interrupted, so this ends with the process.
		go func() {
			_, _ = io.Copy(tunnel, a.stdin) // a broken tunnel fails the other copy too
			_ = tunnel.CloseWrite()
		}()
		if _, err := io.Copy(a.stdout, tunnel); err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		return nil
	})
}

func (a *app) sshHostKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh-host-key [HOST]",
		Short: "Print the appliance's SSH host key, as a KnownHostsCommand",
		Long:  "Print the host key of all the appliance's sandboxes, as a line of known_hosts for HOST (default: *" + sshconfig.DefaultSuffix + ").",
		Args:  argCount(0, 1),
	}
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		key, err := c.SSHHostKey(ctx)
		if err != nil {
			return err
		}
		host := append(args, "*"+sshconfig.DefaultSuffix)[0]
		return table{{host + " " + key.PublicKey}}.write(a.stdout)
	})
}
