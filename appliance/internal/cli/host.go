package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) hostCommand() *cobra.Command {
	list := listCommand(a, "List hosts and their capacity", "No hosts.", (*client.Client).ListHosts, hostTable)
	list.Long = "List hosts and their capacity. Each resource reads USED of LIMIT (TOTAL total): what is\n" +
		"taken, what the appliance lets that reach if it checks it, and what the host has."
	return group("host", "hosts", "Show and manage the machines that sandboxes run on",
		list,
		objectCommand(a, "get", "Describe a host", (*client.Client).GetHost, hostDetails),
		a.hostDrainCommand(),
		objectCommand(a, "undrain", "Let a host take sandboxes again", (*client.Client).UndrainHost, func(h api.Host) table { return hostTable(h) }),
		a.hostRemoveCommand(),
	)
}

func (a *app) hostDrainCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "drain NAME",
		Short: "Move a host's sandboxes to other hosts",
		Long: "Move a host's sandboxes to other hosts, and wait until it has none. Their processes run\n" +
			"on, and their connections are cut. The host takes no sandbox until it is undrained.",
		Args: argCount(1, 1),
	})
	noWait := cmd.Flags().Bool("no-wait", false, "return while sandboxes are still moving")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		host, err := c.DrainHost(ctx, args[0])
		if err == nil && !*noWait {
			host, err = a.awaitDrain(ctx, c, host)
		}
		if err != nil {
			return err
		}
		return a.print(host, hostTable(*host))
	})
}

func (a *app) awaitDrain(ctx context.Context, c *client.Client, draining *api.Host) (*api.Host, error) {
	a.notef("Draining host %s", draining.Name)
	report := a.stages()
	host, err := c.WaitHostDrained(ctx, draining.ID, func(h *api.Host) {
		report(strings.TrimSuffix(fmt.Sprintf("sandboxes left: %d; %s", h.Sandboxes, h.StatusMessage), "; "))
	})
	if err != nil && ctx.Err() != nil {
		a.notef("The drain carries on. End it with: ingle host undrain %s", draining.Name)
	}
	return host, err
}

const removalCost = "Each goes back to its newest upload on another host, or fails if it has none."

func (a *app) hostRemoveCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "remove NAME",
		Short: "Give up a host that is stopped or lost",
		Long: "Give up a host that is stopped or lost, and whatever it has not uploaded. One that still\n" +
			"has sandboxes takes --force.\n" + removalCost,
		Args: argCount(1, 1),
	})
	force := cmd.Flags().Bool("force", false, "remove it even if it has sandboxes; make sure first that the machine is off")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		host, err := c.GetHost(ctx, args[0])
		if err != nil {
			return err
		}
		if host.Sandboxes > 0 && !*force {
			return fmt.Errorf("host %s is %s, with sandboxes on it: %d. Drain it first, or to give them up make sure that it is off and add --force.\n%s\n"+
				"See your team's with: ingle sandbox list --host %[1]s", host.Name, host.State, host.Sandboxes, removalCost)
		}
		return a.deleteEach("Removed host", args, func(string) error {
			err := c.RemoveHost(ctx, host.ID)
			if err == nil && host.Sandboxes > 0 {
				a.notef("Sandboxes that were on it: %d. %s", host.Sandboxes, removalCost)
			}
			return err
		})
	})
}

func formatNumber(n int64) string { return strconv.FormatInt(n, 10) }
func formatSize(mib int64) string { return formatBytes(mib << 20) }

func hostTable(hosts ...api.Host) table {
	t := table{{"NAME", "STATE", "VMM", "RUNNING", "VCPU", "MEMORY", "DISK", "", ""}}
	for _, host := range hosts {
		t.row(host.Name, string(host.State), formatVMM(host.VMM), fmt.Sprintf("%d of %d", host.RunningSandboxes, host.Sandboxes),
			formatCapacity(host.VCPU, formatNumber), formatCapacity(host.MemoryMiB, formatSize), formatCapacity(host.DiskMiB, formatSize),
			strings.Join(formatPairs(host.Labels), ","), host.StatusMessage)
		if len(host.Labels) > 0 {
			t[0][len(t[0])-2] = "LABELS"
		}
		if host.StatusMessage != "" {
			t[0][len(t[0])-1] = "STATUS"
		}
	}
	return t
}

func hostDetails(host api.Host) table {
	var t table
	t.field("Name", host.Name)
	t.field("ID", host.ID)
	t.field("State", string(host.State))
	t.field("Status", splitLines(host.StatusMessage)...)
	t.field("Labels", formatPairs(host.Labels)...)
	t.field("Version", host.Version)
	t.field("VMM", formatVMM(host.VMM))
	t.field("CPU", host.CPU)
	t.field("Sandboxes", fmt.Sprintf("%d, of which %d run", host.Sandboxes, host.RunningSandboxes))
	t.field("vCPUs", formatCapacity(host.VCPU, formatNumber))
	t.field("Memory", formatCapacity(host.MemoryMiB, formatSize))
	t.field("Disk", formatCapacity(host.DiskMiB, formatSize))
	t.field("Last seen", formatTime(host.LastSeenAt))
	return t
}

func formatCapacity(c api.Capacity, format func(int64) string) string {
	text := format(c.Used)
	if c.Limit != nil {
		text += " of " + format(*c.Limit)
	}
	return text + " (" + format(c.Total) + " total)"
}

func formatVMM(vmm api.VMM) string {
	text := vmm.Name + " " + vmm.Version
	if vmm.Emulated {
		text += " (emulated)"
	}
	return text
}
