package qemu

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

type vm struct {
	dir     string
	process *vmm.Process
}

func (v *vm) Process() *vmm.Process { return v.process }

func (v *vm) Run(ctx context.Context) error {
	return v.session(ctx, func(m *monitor) error { return m.call("cont", nil, nil, nil) })
}

func (v *vm) Freeze(ctx context.Context) error {
	return v.session(ctx, func(m *monitor) error { return m.call("stop", nil, nil, nil) })
}

func (v *vm) LimitDisk(ctx context.Context, bytesPerSecond int64) error {
	limits := arguments{"device": "disk", "bps": bytesPerSecond, "bps_rd": 0, "bps_wr": 0, "iops": 0, "iops_rd": 0, "iops_wr": 0}
	return v.session(ctx, func(m *monitor) error { return m.call("block_set_io_throttle", limits, nil, nil) })
}

func (v *vm) Save(ctx context.Context, state io.Writer, memory io.WriterAt) error {
	path := filepath.Join(v.dir, stateFile)
	if err := v.save(ctx, path, memory); err != nil {
		return err
	}
	saved, err := os.Open(path)
	if err != nil {
		return err
	}
	defer saved.Close()
	_, err = io.Copy(state, saved)
	return err
}

func (v *vm) Dump(ctx context.Context, devices, changes string) (sparse.Pages, error) {
	memory, err := sparse.Create(changes, int64(v.process.MemoryMiB)<<20, 0o600)
	if err != nil {
		return nil, err
	}
	pages := &sparse.Recorder{File: memory}
	err = errors.Join(v.save(ctx, devices, pages), memory.Close())
	return pages.Written, err
}

// save does not use migration, which would write all of a private mapping.
func (v *vm) save(ctx context.Context, devices string, memory io.WriterAt) error {
	if err := v.session(ctx, func(m *monitor) error { return saveDevices(m, devices) }); err != nil {
		return fmt.Errorf("save devices: %w", err)
	}
	if err := copyPrivatePages(memory, v.process.PID, filepath.Join(v.dir, memoryFile)); err != nil {
		return fmt.Errorf("save memory: %w", err)
	}
	return nil
}

// saveDevices passes the file as a descriptor, since QEMU has given up root.
func saveDevices(m *monitor, path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	var set struct {
		ID int `json:"fdset-id"`
	}
	if err := m.call("add-fd", nil, f, &set); err != nil {
		return err
	}
	return errors.Join(
		m.call("xen-save-devices-state", arguments{"filename": fmt.Sprintf("/dev/fdset/%d", set.ID), "live": false}, nil, nil),
		m.call("remove-fd", arguments{"fdset-id": set.ID}, nil, nil),
	)
}

func load(m *monitor, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := m.call("getfd", arguments{"fdname": "state"}, f, nil); err != nil {
		return err
	}
	err = m.call("migrate-incoming", arguments{"uri": "fd:state"}, nil, nil)
	for err == nil {
		var vm struct{ Status string }
		if err = m.call("query-status", nil, nil, &vm); err == nil && vm.Status != "inmigrate" {
			return nil
		}
		time.Sleep(time.Millisecond)
	}
	return err
}
