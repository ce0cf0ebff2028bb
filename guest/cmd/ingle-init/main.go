// Command ingle-init is a guest's first process: its init and its agent. The
// kernel also runs it as its module loader.
package main

import (
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/ingle-sh/ingle/guest/internal/agent"
	"github.com/ingle-sh/ingle/guest/internal/boot"
	"github.com/ingle-sh/ingle/guest/internal/kmod"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("ingle-init: ")
	if os.Getpid() != 1 {
		if err := kmod.Probe(boot.ModulesDir, os.Args[len(os.Args)-1]); err != nil {
			log.Fatal(err)
		}
		return
	}
	// The exit of the first process panics the kernel, which ends the VMM. The
	// appliance reports the last lines of the console.
	log.Fatal(run())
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
