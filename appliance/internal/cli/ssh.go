package cli

import "github.com/spf13/cobra"

func (a *app) sshCommands() []*cobra.Command { return nil }
