package vmm

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestClearFindsTheCgroupOfEitherDriver(t *testing.T) {
	for cgroup, made := range map[string]string{"vm": "vm", "jail": "vm/firecracker/jail/root"} {
		dirs, mount := Dirs(t.TempDir()), t.TempDir()
		ours, other := filepath.Join(mount, ParentCgroup, cgroup), filepath.Join(mount, ParentCgroup, "other")
		if err := errors.Join(os.MkdirAll(dirs.Of(made), 0o700), os.MkdirAll(ours, 0o700), os.Mkdir(other, 0o700)); err != nil {
			t.Fatal(err)
		}
		if err := dirs.Clear("vm", Cgroups{Version: 2, mounts: map[string]string{"pids": mount}}); err != nil {
			t.Fatal(err)
		}
		for path, gone := range map[string]bool{dirs.Of("vm"): true, ours: true, other: false} {
			if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) != gone {
				t.Errorf("after a VM with %s, %s gives %v", made, path, err)
			}
		}
	}
}
