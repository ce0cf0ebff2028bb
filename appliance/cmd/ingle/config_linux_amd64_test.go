package main

import (
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/internal/config"
	"github.com/ingle-sh/ingle/appliance/internal/daemon"
)

func TestNoClientsVariableIsASetting(t *testing.T) {
	cmd := &cobra.Command{}
	addSettings(cmd, &daemon.Options{})
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if slices.Contains([]string{client.EnvEndpoint, client.EnvAPIKey, client.EnvCAFile, client.EnvTeam, "INGLE_CACHE"}, config.Variable(flag.Name)) {
			t.Errorf("a client's variable would set --%s", flag.Name)
		}
	})
}
