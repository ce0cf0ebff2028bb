// Command ingle-init is a guest's first process: its init and its agent. The
// kernel also runs it as its module loader, and SSH sessions as their first program.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/ingle-sh/ingle/guest/internal/agent"
	"github.com/ingle-sh/ingle/guest/internal/boot"
	"github.com/ingle-sh/ingle/guest/internal/kmod"
	"github.com/ingle-sh/ingle/guest/internal/login"
	"github.com/ingle-sh/ingle/guest/internal/sftp"
	"github.com/ingle-sh/ingle/guest/protocol"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("ingle-init: ")
	if os.Getpid() != 1 {
		if err := assist(os.Args[1:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	// The exit of the first process panics the kernel, which ends the VMM. The
	// appliance reports the last lines of the console.
	log.Fatal(run())
}

// assist does the jobs of any process but the first.
func assist(args []string) error {
	if len(args) == 0 {
		return errors.New("is a guest's init, and is not run by hand")
	}
	switch args[0] {
	case protocol.ProgramShell:
		login.EnterHome()
		return login.Shell(args[1:])
	case protocol.ProgramSFTP:
		login.EnterHome()
		return sftp.Serve(os.Stdin, os.Stdout)
	default: // the kernel's "-q -- MODULE"
		return kmod.Probe(boot.ModulesDir, args[len(args)-1])
	}
}

func run() error {
	// Caught, not ignored, since commands would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1))

	config, err := boot.Start()
	if err != nil {
		return err
	}
	layerDir := ""
	if config.Build {
		layerDir = boot.UpperDir
	}
	return fmt.Errorf("agent: %w", agent.Serve(boot.Interface, layerDir))
}
