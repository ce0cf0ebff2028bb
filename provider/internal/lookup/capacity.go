package lookup

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func hostCapacity() datasource.DataSource {
	return &source[struct{}]{
		typeName: "ingle_host_capacity", noun: "the hosts' capacity",
		description: "What the installation's hosts have and what is still free, in all and for each host.",
		results: merged(loadResults(), attributes{
			"installation_id": text("The ID of the installation."),
			"hosts": objects("Each host, by name.", merged(loadResults(), attributes{
				"id":             text("Its ID."),
				"name":           text("Its name."),
				"state":          text("`ready`, `draining`, `drained` or `lost`."),
				"status_message": text("What holds up a drain."),
				"labels":         textMap("What a sandbox's `host_labels` are matched with."),
				"version":        text("The version of its appliance."),
				"cpu":            text("Its processor. Saved memory runs only on the same CPU and VMM."),
				"vmm": object("What runs its VMs.", attributes{
					"name":     text("`firecracker` or `qemu`."),
					"version":  text("That program's version."),
					"emulated": flag("True under software emulation, which is not a security boundary."),
				}),
			})),
		}),
		fetch: func(ctx context.Context, c *client.Client, installation string, _ struct{}) (any, error) {
			hosts, err := c.ListHosts(ctx)
			return summarize(installation, hosts), err
		},
	}
}

func loadResults() attributes {
	amounts := attributes{
		"total": whole("What there is."),
		"limit": whole("What the appliance lets `used` reach. Null if it sets no limit."),
		"used":  whole("What is taken."),
		"free":  whole("`limit` less `used`, and never below 0. A host that is not `ready` has nothing free. Null if there is no limit."),
	}
	return attributes{
		"vcpu":              object("Virtual CPUs. `used` is what running sandboxes have been given.", amounts),
		"memory_mib":        object("Memory in MiB. `used` is what running sandboxes have been given.", amounts),
		"disk_mib":          object("The data directory's file system, in MiB. `limit` leaves room to pause the running sandboxes.", amounts),
		"sandboxes":         whole("How many sandboxes there are."),
		"running_sandboxes": whole("How many run or are about to."),
	}
}

type capacity struct {
	load
	InstallationID string `json:"installation_id"`
	Hosts          []host `json:"hosts"`
}

type host struct {
	load
	ID            string            `json:"id"`
	Name          string            `json:"name"`
	VMM           api.VMM           `json:"vmm"`
	State         api.HostState     `json:"state"`
	StatusMessage string            `json:"status_message,omitempty"`
	Labels        map[string]string `json:"labels,omitempty"`
	Version       string            `json:"version"`
	CPU           string            `json:"cpu"`
}

type load struct {
	VCPU             amount `json:"vcpu"`
	MemoryMiB        amount `json:"memory_mib"`
	DiskMiB          amount `json:"disk_mib"`
	Sandboxes        int    `json:"sandboxes"`
	RunningSandboxes int    `json:"running_sandboxes"`
}

type amount struct {
	Total int64  `json:"total"`
	Limit *int64 `json:"limit"`
	Used  int64  `json:"used"`
	Free  *int64 `json:"free"`
}

func summarize(installation string, hosts []api.Host) capacity {
	all := capacity{load: loadOf(hosts...), InstallationID: installation, Hosts: []host{}}
	for _, h := range hosts {
		all.Hosts = append(all.Hosts, host{
			load: loadOf(h), ID: h.ID, Name: h.Name, VMM: h.VMM,
			State: h.State, StatusMessage: h.StatusMessage, Labels: h.Labels, Version: h.Version, CPU: h.CPU,
		})
	}
	return all
}

func loadOf(hosts ...api.Host) load {
	none := amount{Limit: new(int64), Free: new(int64)}
	sum := load{VCPU: none, MemoryMiB: none, DiskMiB: none}
	for _, h := range hosts {
		sum.VCPU, sum.MemoryMiB, sum.DiskMiB = sum.VCPU.plus(h.VCPU, h.State), sum.MemoryMiB.plus(h.MemoryMiB, h.State), sum.DiskMiB.plus(h.DiskMiB, h.State)
		sum.Sandboxes += h.Sandboxes
		sum.RunningSandboxes += h.RunningSandboxes
	}
	return sum
}

// plus adds a host. One that is over its limit takes nothing from the others' room.
func (a amount) plus(c api.Capacity, state api.HostState) amount {
	sum := amount{Total: a.Total + c.Total, Used: a.Used + c.Used}
	if a.Limit != nil && c.Limit != nil {
		if sum.Limit, sum.Free = new(*a.Limit+*c.Limit), a.Free; state == api.HostReady {
			sum.Free = new(*a.Free + max(0, *c.Limit-c.Used))
		}
	}
	return sum
}
