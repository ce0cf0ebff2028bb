// Command ingle is the appliance and its command line.
package main

import (
	"os"

	"github.com/ingle-sh/ingle/appliance/internal/cli"
)

// version is set by the linker.
var version = "dev"

func main() {
	os.Exit(cli.Main(version, hostCommands()...))
}
