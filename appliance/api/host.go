package api

import (
	"maps"
	"regexp"
	"slices"
	"time"
)

// HostState says whether a host takes sandboxes.
type HostState string

// The states of a host.
const (
	HostReady    HostState = "ready"
	HostDraining HostState = "draining" // it takes no sandbox, and is moving its own away
	HostDrained  HostState = "drained"  // it has no sandbox, and nothing that is not uploaded
	HostLost     HostState = "lost"     // its lease has lapsed
)

// MaxHostLabels is how many labels a host can have, and a sandbox can ask for.
const MaxHostLabels = 32

// Host is one machine of an installation, and how much of it is taken.
type Host struct {
	ID    string    `json:"id"`
	Name  string    `json:"name"`
	State HostState `json:"state"`
	// StatusMessage says what holds up a drain.
	StatusMessage string `json:"status_message,omitempty"`
	// Labels are what a sandbox's HostLabels are matched with.
	Labels map[string]string `json:"labels,omitempty"`
	// Version is that of its appliance.
	Version string `json:"version"`
	VMM     VMM    `json:"vmm"`
	// CPU names its processor. Saved memory runs only on the same CPU and VMM.
	CPU string `json:"cpu"`
	// LastSeenAt is when it last renewed its lease. The figures below are from then.
	LastSeenAt time.Time `json:"last_seen_at"`
	// VCPU and MemoryMiB count what running sandboxes have been given.
	VCPU      Capacity `json:"vcpu"`
	MemoryMiB Capacity `json:"memory_mib"`
	// DiskMiB is the file system of the data directory. Its Limit leaves room to
	// pause the running sandboxes.
	DiskMiB Capacity `json:"disk_mib"`
	// Sandboxes counts all, and RunningSandboxes those that run or are about to.
	Sandboxes        int `json:"sandboxes"`
	RunningSandboxes int `json:"running_sandboxes"`
}

// Capacity is one resource of a host.
type Capacity struct {
	// Total is what the host has.
	Total int64 `json:"total"`
	// Limit is what admission lets Used reach. It is nil if that is not checked.
	Limit *int64 `json:"limit,omitempty"`
	Used  int64  `json:"used"`
}

var labelPart = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._/-]{0,61}[A-Za-z0-9])?$`)

// CheckHostLabels checks the labels in a field.
func CheckHostLabels(field string, labels map[string]string) error {
	const form = "use 1 to 63 letters, digits and . _ / -, with a letter or digit at each end"
	if len(labels) > MaxHostLabels {
		return Invalid(field, "has %d labels; use at most %d", len(labels), MaxHostLabels)
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !labelPart.MatchString(key) {
			return Invalid(field, "%.80q is not a label's name; %s", key, form)
		}
		if !labelPart.MatchString(labels[key]) {
			return Invalid(Key(field, key), "%.80q is not a label's value; %s", labels[key], form)
		}
	}
	return nil
}
