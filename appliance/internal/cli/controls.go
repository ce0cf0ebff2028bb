package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
)

// addControlFlags adds a flag for each of a sandbox's timers, budgets and limits.
func addControlFlags(cmd *cobra.Command, c *api.Controls) {
	flags := cmd.Flags()
	flags.Var(secondsFlag(&c.PauseAfterSeconds), "pause-after", "pause it `DURATION` after it was last woken; 0 for never")
	flags.Var(secondsFlag(&c.PauseWhenIdleSeconds), "pause-when-idle", "pause it when it has been idle for `DURATION`; 0 for never")
	flags.Var(secondsFlag(&c.DeleteAfterPausedSeconds), "delete-after-paused", "delete it after a pause of `DURATION`; 0 for never")
	flags.Var(secondsFlag(&c.MaxRunSeconds), "max-run", "keep it paused once it has run for `DURATION` in all; 0 for no cap")
	flags.Var(amountFlag(&c.MaxCost), "max-cost", "keep it paused once it has cost `AMOUNT`; 0 for no cap")
	flags.Var(secondsFlag(&c.CheckpointEverySeconds), "checkpoint-every", "snapshot it every `DURATION` while it runs; 0 for never")
	flags.Var(limitFlag(&c.CheckpointKeep), "checkpoint-keep", fmt.Sprintf("keep the newest `N` checkpoints; 0 for the default, %d", api.DefaultCheckpointKeep))
	flags.BoolVar(&c.Failover, "failover", false, "if its host is lost, run it on another from its last uploaded checkpoint; takes --checkpoint-every")
	flags.Var(limitFlag(&c.DiskMiBPerSecond), "disk-mib-per-second", "limit its disk to `N` MiB a second; 0 for no limit")
	flags.Var(limitFlag(&c.NetworkMiBPerSecond), "network-mib-per-second", "limit its egress to `N` MiB a second each way; 0 for no limit")
	flags.Var(limitFlag(&c.MaxConnections), "max-connections", "limit it to `N` open connections; 0 for the operator's limit")
	flags.Var(limitFlag(&c.MaxRequestsPerSecond), "max-requests-per-second", "limit the requests that the broker reads to `N` a second; 0 for the operator's limit")
	flags.BoolVar(&c.DeletionProtection, "deletion-protection", false, "refuse to delete it; --deletion-protection=false lifts that")
}

// addControlChanges puts in an update the controls whose flags were given, zero included.
func addControlChanges(update *api.SandboxUpdate, cmd *cobra.Command, c api.Controls) {
	update.PauseAfterSeconds = ifGiven(cmd, "pause-after", c.PauseAfterSeconds)
	update.PauseWhenIdleSeconds = ifGiven(cmd, "pause-when-idle", c.PauseWhenIdleSeconds)
	update.DeleteAfterPausedSeconds = ifGiven(cmd, "delete-after-paused", c.DeleteAfterPausedSeconds)
	update.MaxRunSeconds = ifGiven(cmd, "max-run", c.MaxRunSeconds)
	update.MaxCost = ifGiven(cmd, "max-cost", c.MaxCost)
	update.CheckpointEverySeconds = ifGiven(cmd, "checkpoint-every", c.CheckpointEverySeconds)
	update.CheckpointKeep = ifGiven(cmd, "checkpoint-keep", c.CheckpointKeep)
	update.Failover = ifGiven(cmd, "failover", c.Failover)
	update.DiskMiBPerSecond = ifGiven(cmd, "disk-mib-per-second", c.DiskMiBPerSecond)
	update.NetworkMiBPerSecond = ifGiven(cmd, "network-mib-per-second", c.NetworkMiBPerSecond)
	update.MaxConnections = ifGiven(cmd, "max-connections", c.MaxConnections)
	update.MaxRequestsPerSecond = ifGiven(cmd, "max-requests-per-second", c.MaxRequestsPerSecond)
	update.DeletionProtection = ifGiven(cmd, "deletion-protection", c.DeletionProtection)
}

func ifGiven[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}

func limitFlag(n *int) flagFunc {
	return func(value string) (err error) {
		if *n, err = strconv.Atoi(value); err != nil || *n < 0 {
			return errors.New("use a whole number, 0 or more")
		}
		return nil
	}
}

func amountFlag(amount *float64) flagFunc {
	return func(value string) (err error) {
		if *amount, err = strconv.ParseFloat(value, 64); err != nil || *amount < 0 || math.IsNaN(*amount) || math.IsInf(*amount, 0) {
			return errors.New("use an amount such as 2.50, 0 or more")
		}
		return nil
	}
}

// controls adds the controls that are on.
func (t *table) controls(c api.Controls) {
	t.field("Pause after", formatSetting(c.PauseAfterSeconds))
	t.field("Pause when idle", formatSetting(c.PauseWhenIdleSeconds))
	t.field("Delete after paused", formatSetting(c.DeleteAfterPausedSeconds))
	t.field("Max run time", formatSetting(c.MaxRunSeconds))
	if c.MaxCost > 0 {
		t.field("Max cost", strconv.FormatFloat(c.MaxCost, 'f', -1, 64))
	}
	if c.CheckpointEverySeconds > 0 {
		t.field("Checkpoints", fmt.Sprintf("every %s, keeping %d",
			formatSetting(c.CheckpointEverySeconds), cmp.Or(c.CheckpointKeep, api.DefaultCheckpointKeep)))
	}
	if c.Failover {
		t.field("Failover", "on")
	}
	if c.DiskMiBPerSecond > 0 {
		t.field("Disk limit", formatMiB(c.DiskMiBPerSecond)+"/s")
	}
	if c.NetworkMiBPerSecond > 0 {
		t.field("Network limit", formatMiB(c.NetworkMiBPerSecond)+"/s")
	}
	t.field("Max connections", formatCount(c.MaxConnections))
	t.field("Max requests a second", formatCount(c.MaxRequestsPerSecond))
	if c.DeletionProtection {
		t.field("Deletion protection", "on")
	}
}

func (t *table) usage(u api.Usage) {
	t.field("Run time", (time.Duration(u.RunSeconds) * time.Second).String())
	t.field("Usage", fmt.Sprintf("%.0f vCPU-seconds, %.0f GiB-seconds", u.VCPUSeconds, u.GiBSeconds))
	if u.Cost > 0 {
		t.field("Cost", fmt.Sprintf("%.4f", u.Cost))
	}
	t.field("Stored", formatBytes(u.StoredBytes))
}

// formatSetting shows seconds as a flag takes them, and leaves out zero.
func formatSetting(seconds int) string {
	if seconds == 0 {
		return ""
	}
	return (time.Duration(seconds) * time.Second).String()
}
