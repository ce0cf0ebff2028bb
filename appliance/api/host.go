package api

// Host is one machine of an installation, and how much of it is taken.
type Host struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	VMM  VMM    `json:"vmm"`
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
