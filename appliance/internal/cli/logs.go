package cli

import "github.com/spf13/cobra"

func (a *app) logsCommands() []*cobra.Command { return nil }
