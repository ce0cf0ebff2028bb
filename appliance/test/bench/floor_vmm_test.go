package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/appliance/internal/vmm/qemu"
	"github.com/ingle-sh/ingle/guest/bundle"
)

// bareQEMU goes through the driver, since a state loads only under the same
// command line, and the driver is little more than that.
type bareQEMU struct {
	driver *qemu.Driver
	guest  *bare
	vm     vmm.VM
}

func bareQEMUs(t *testing.T, dir string) func() bareVMM {
	driver := must(qemu.New(t.Context(), dir))(t)
	driver.Unconfined = errors.New("the floor has no cgroups")
	return func() bareVMM { return &bareQEMU{driver: driver} }
}

func (*bareQEMU) launch(context.Context, *bare) error { return nil }

func (q *bareQEMU) start(ctx context.Context, b *bare) error {
	guest, err := b.from.home.Guest()
	if err != nil {
		return err
	}
	q.guest = b
	q.vm, err = q.driver.Start(ctx, vmm.Spec{
		ID: b.id, UID: bareUID, VCPU: b.from.pins.Size.VCPU, MemoryMiB: b.from.pins.Size.MemoryMiB, Net: b.net, Restore: &b.from.saved,
		Kernel: guest.Path(bundle.KernelFile), Initrd: guest.Path(bundle.InitrdFile), Modules: guest.Path(bundle.ModulesFile), Root: b.from.home.Root(), Disk: b.disk(),
	})
	if err != nil {
		return err
	}
	return q.vm.Run(ctx)
}

func (q *bareQEMU) freeze(ctx context.Context) error { return q.vm.Freeze(ctx) }
func (q *bareQEMU) thaw(ctx context.Context) error   { return q.vm.Run(ctx) }
func (q *bareQEMU) explain(err error) error          { return q.vm.Process().Explain(err) }
func (q *bareQEMU) pid() int                         { return q.vm.Process().PID }

func (q *bareQEMU) save(ctx context.Context, state, memory string) (err error) {
	var files []*os.File
	for _, path := range []string{state, memory} {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		defer f.Close()
		files = append(files, f)
	}
	return errors.Join(q.vm.Save(ctx, files[0], files[1]), atomicfile.SyncAll(state, memory, q.guest.disk(), q.guest.dir))
}

func (q *bareQEMU) kill() error {
	if q.vm == nil {
		return nil
	}
	defer q.vm.Process().Close()
	return errors.Join(q.vm.Process().Kill(), q.driver.Remove(q.guest.id))
}

// bareFirecracker is one process, and one call to load it.
type bareFirecracker struct {
	cmd *exec.Cmd
	api http.Client
}

func (f *bareFirecracker) spawn(b *bare) error {
	f.cmd = exec.Command("firecracker", "--api-sock", "socket", "--level", "Warning")
	f.cmd.Dir = b.dir
	if err := b.net.Do(f.cmd.Start); err != nil {
		return err
	}
	f.api.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(500 * time.Microsecond) {
			if conn, err := vmm.DialIn(ctx, b.dir, "socket"); err == nil || time.Now().After(deadline) {
				return conn, err
			}
		}
	}}
	return nil
}

func (f *bareFirecracker) launch(ctx context.Context, b *bare) error {
	if err := f.spawn(b); err != nil {
		return err
	}
	return f.call(ctx, http.MethodGet, "/", "")
}

func (f *bareFirecracker) start(ctx context.Context, b *bare) error {
	guest, err := b.from.home.Guest()
	if err != nil {
		return err
	}
	// A state names its drives by these paths.
	for name, target := range map[string]string{"root.img": b.from.home.Root(), "modules.img": guest.Path(bundle.ModulesFile)} {
		if err := os.Symlink(target, filepath.Join(b.dir, name)); err != nil {
			return err
		}
	}
	if f.cmd == nil {
		if err := f.spawn(b); err != nil {
			return err
		}
	}
	return f.call(ctx, http.MethodPut, "/snapshot/load",
		`{"snapshot_path":%q,"mem_backend":{"backend_type":"File","backend_path":%q},"track_dirty_pages":true,"resume_vm":true}`, b.from.saved.State, b.from.saved.Memory)
}

func (f *bareFirecracker) call(ctx context.Context, method, path, body string, args ...any) error {
	req, err := http.NewRequestWithContext(ctx, method, "http://firecracker"+path, strings.NewReader(fmt.Sprintf(body, args...)))
	if err != nil {
		return err
	}
	resp, err := f.api.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	want := http.StatusNoContent
	if method == http.MethodGet {
		want = http.StatusOK
	}
	if fault, _ := io.ReadAll(resp.Body); resp.StatusCode != want {
		return fmt.Errorf("%s %s: %s", method, path, fault)
	}
	return nil
}

func (f *bareFirecracker) freeze(ctx context.Context) error {
	return f.call(ctx, http.MethodPatch, "/vm", `{"state":"Paused"}`)
}

func (f *bareFirecracker) thaw(ctx context.Context) error {
	return f.call(ctx, http.MethodPatch, "/vm", `{"state":"Resumed"}`)
}

// Firecracker syncs both files and the drives.
func (f *bareFirecracker) save(ctx context.Context, state, memory string) error {
	err := f.call(ctx, http.MethodPut, "/snapshot/create", `{"snapshot_type":"Diff","snapshot_path":%q,"mem_file_path":%q}`, state, memory)
	return errors.Join(err, atomicfile.SyncDir(f.cmd.Dir))
}

// explain has nothing to add, since reading the output would be work for the floor.
func (*bareFirecracker) explain(err error) error { return err }

func (f *bareFirecracker) pid() int { return f.cmd.Process.Pid }

func (f *bareFirecracker) kill() error {
	if f.cmd == nil || f.cmd.Process == nil {
		return nil
	}
	f.api.CloseIdleConnections()
	err := f.cmd.Process.Kill()
	_ = f.cmd.Wait() // it was killed
	return err
}
