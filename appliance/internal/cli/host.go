package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) hostCommand() *cobra.Command {
	list := listCommand(a, "List hosts and their capacity", "No hosts.", (*client.Client).ListHosts, hostTable)
	list.Long = "List hosts and their capacity. Each resource reads USED of LIMIT (TOTAL total): what is\n" +
		"taken, what the appliance lets that reach if it checks it, and what the host has."
	return group("host", "hosts", "Show the machines that sandboxes run on", list)
}

func hostTable(hosts ...api.Host) table {
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	mib := func(n int64) string { return formatBytes(n << 20) }
	t := table{{"NAME", "VMM", "RUNNING", "VCPU", "MEMORY", "DISK"}}
	for _, host := range hosts {
		t.row(host.Name, formatVMM(host.VMM), fmt.Sprintf("%d of %d", host.RunningSandboxes, host.Sandboxes),
			formatCapacity(host.VCPU, count), formatCapacity(host.MemoryMiB, mib), formatCapacity(host.DiskMiB, mib))
	}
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
