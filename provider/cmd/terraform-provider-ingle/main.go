// Command terraform-provider-ingle is the plugin that Terraform and OpenTofu start.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	runtimedebug "runtime/debug"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/ingle-sh/ingle/provider"
)

// version is set by the release build, with -ldflags "-X main.version=...".
var version = "0.1.0"

func main() {
	debug := flag.Bool("debug", false, "run by itself, for a debugger, and print how to attach Terraform")
	flag.Parse()
	if err := quietUnlessAsked(); err != nil {
		log.Fatal(err)
	}
	// A plan makes much garbage and keeps little, so the default collects almost without pause.
	if os.Getenv("GOGC") == "" {
		runtimedebug.SetGCPercent(800)
		runtimedebug.SetMemoryLimit(512 << 20)
	}

	opts := providerserver.ServeOpts{Address: provider.Address, ProtocolVersion: 6, Debug: *debug}
	if err := providerserver.Serve(context.Background(), provider.New(version), opts); err != nil {
		log.Fatal(err)
	}
}
