//go:build !(linux && amd64)

package main

import "github.com/spf13/cobra"

// hostCommands is empty where the program can only be a client.
func hostCommands() []*cobra.Command { return nil }
