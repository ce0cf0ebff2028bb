package cli

import "github.com/spf13/cobra"

func (a *app) compatCommands() []*cobra.Command { return nil }
