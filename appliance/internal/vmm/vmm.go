// Package vmm says what a driver of a virtual machine monitor does, and holds
// what the drivers share. VMs outlive the process that started them.
package vmm

import (
	"context"
	"errors"
	"io"

	"github.com/ingle-sh/ingle/appliance/internal/sparse"
)

var (
	// ErrRejected means that the VMM would not load a saved state. Any other
	// failure to start says nothing against the state.
	ErrRejected = errors.New("the VMM rejected the saved state")
	// ErrGone means that a VM's process has ended.
	ErrGone = errors.New("the VMM process has ended")
)

// MaxStateBytes bounds the state of a VM's devices.
const MaxStateBytes = 16 << 20

// Info identifies a VMM, and with it what its saved states can be loaded by.
type Info struct {
	Name     string `json:"name"`
	Version  string `json:"version"`
	CPU      string `json:"cpu"`
	Emulated bool   `json:"emulated,omitempty"`
}

// Spec describes a VM. All its files are on the file system of the driver's
// directory. All but Disk are shared: root owns them and anyone may read them.
type Spec struct {
	// ID is made of letters, digits and hyphens.
	ID string
	// UID is the user and group that the VMM runs as.
	UID       int
	VCPU      int
	MemoryMiB int

	Kernel, Initrd, KernelArgs string
	Root, Modules, Disk        string

	// Restore, if set, is loaded in place of a boot.
	Restore *Saved
	// Net is the namespace to run in. It has a tap that UID may open.
	Net Network
	// Spare, if set, is what a Preparer returned for UID and Net. Start uses it up.
	Spare string
}

// Saved names the files of a saved state. Neither may change while a VM that
// was restored from them runs.
type Saved struct {
	State, Memory string
}

// Network is a network namespace.
type Network interface {
	Do(func() error) error
}

// Driver starts and finds VMs.
type Driver interface {
	Info() Info
	// Start returns a VM whose vCPUs have not run. After an error, call Remove.
	Start(ctx context.Context, spec Spec) (VM, error)
	// Adopt returns a VM that an earlier process started, or ErrGone.
	Adopt(id string) (VM, error)
	// List returns the IDs of the VMs that have not been removed.
	List() ([]string, error)
	// Remove kills a VM and removes all that it held, however far its start got.
	Remove(id string) error
}

// SparePrefix begins the ID of a VMM that has no guest yet.
const SparePrefix = "spare-"

// Preparer is a Driver that can start a VMM before it knows the guest.
type Preparer interface {
	// Prepare returns the ID of a VMM that waits for Start or Remove. An error leaves nothing.
	Prepare(ctx context.Context, uid int, net Network) (string, error)
}

// VM is a started virtual machine. Its methods are not for concurrent use.
type VM interface {
	// Run lets the vCPUs run, and Freeze stops them. Both can be repeated.
	Run(ctx context.Context) error
	Freeze(ctx context.Context) error
	// Save writes a frozen VM's device state, and each page that has changed
	// since Start at its own offset. The disk's writes have then reached its
	// file. The VM can run on afterwards, whether or not Save succeeded.
	Save(ctx context.Context, state io.Writer, memory io.WriterAt) error
	// Dump is Save into two new files, and returns the pages that it wrote. The
	// files are not synced. The VMM may share them, so remove them before it runs
	// on, and read them only once it has ended.
	Dump(ctx context.Context, devices, changes string) (sparse.Pages, error)
	// LimitDisk limits the guest's own disk once it has run, in place of any
	// limit before. Zero lifts it.
	LimitDisk(ctx context.Context, bytesPerSecond int64) error
	Process() *Process
}
