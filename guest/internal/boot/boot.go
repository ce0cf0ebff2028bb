// Package boot takes a guest from the initrd to its own root file system.
package boot

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/internal/kmod"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// Places that are the same in the initrd and in the final root.
const (
	stateDir   = "/run/ingle"
	lowerDir   = stateDir + "/root"
	diskDir    = stateDir + "/disk"
	UpperDir   = diskDir + "/upper"
	workDir    = diskDir + "/work"
	ModulesDir = stateDir + "/modules"

	newRoot = "/newroot"
)

type mountPoint struct {
	source, target, fstype string
	flags                  uintptr
	options                string
}

func (m mountPoint) mount() error {
	if err := os.MkdirAll(m.target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(m.source, m.target, m.fstype, m.flags, m.options); err != nil {
		return fmt.Errorf("mount %s: %w", m.target, err)
	}
	return nil
}

func mountAll(points ...mountPoint) error {
	for _, m := range points {
		if err := m.mount(); err != nil {
			return err
		}
	}
	return nil
}

const plain = unix.MS_NOSUID | unix.MS_NODEV

// Start prepares the guest and returns what the appliance asked for.
func Start() (protocol.Boot, error) {
	unix.Umask(0o022)
	err := mountAll(
		mountPoint{"proc", "/proc", "proc", plain | unix.MS_NOEXEC, ""},
		mountPoint{"sysfs", "/sys", "sysfs", plain | unix.MS_NOEXEC, ""},
		mountPoint{"devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, "mode=0755"},
		mountPoint{"tmpfs", "/run", "tmpfs", plain, "mode=0755"},
	)
	if err != nil {
		return protocol.Boot{}, err
	}
	cmdline, err := os.ReadFile("/proc/cmdline")
	if err != nil {
		return protocol.Boot{}, err
	}
	config, err := protocol.ParseBoot(string(cmdline))
	if err != nil {
		return config, err
	}

	steps := []func() error{
		loadBootModules,
		mountDrives,
		func() error { return followMove(config) },
		func() error { return switchRoot(config) },
		mountRuntime,
		func() error { return mountPersistent(config) },
		configureNetwork,
		tune,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return config, err
		}
	}
	return config, nil
}

// loadBootModules loads the initrd's modules, whose names sort in load order.
func loadBootModules() error {
	paths, err := filepath.Glob("/modules/*")
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := kmod.Load(path); err != nil {
			return err
		}
	}
	return os.RemoveAll("/modules")
}

func mountOverlay(target, redirect string) error {
	for _, dir := range []string{UpperDir, workDir} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,redirect_dir=%s", lowerDir, UpperDir, workDir, redirect)
	return mountPoint{"overlay", target, "overlay", 0, options}.mount()
}

func switchRoot(config protocol.Boot) error {
	// A redirected directory has no form in an image layer.
	redirect := "on"
	if config.Build {
		redirect = "nofollow"
	}
	if err := mountOverlay(newRoot, redirect); err != nil {
		return err
	}
	for _, dir := range []string{"/proc", "/sys", "/dev", "/run"} {
		// Anything but a directory here would resolve against the initrd.
		if info, err := os.Lstat(newRoot + dir); err == nil && !info.IsDir() {
			if err := os.Remove(newRoot + dir); err != nil {
				return err
			}
		}
		if err := (mountPoint{dir, newRoot + dir, "", unix.MS_MOVE, ""}).mount(); err != nil {
			return err
		}
	}
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return fmt.Errorf("move the root: %w", err)
	}
	if err := unix.Chroot("."); err != nil {
		return fmt.Errorf("enter the root: %w", err)
	}
	return os.Chdir("/")
}

// mountRuntime adds what programs expect of an ordinary machine.
func mountRuntime() error {
	err := mountAll(
		mountPoint{"devpts", "/dev/pts", "devpts", unix.MS_NOSUID | unix.MS_NOEXEC, "gid=5,mode=0620,ptmxmode=0666"},
		mountPoint{"tmpfs", "/dev/shm", "tmpfs", plain, "mode=1777"},
		mountPoint{"mqueue", "/dev/mqueue", "mqueue", plain | unix.MS_NOEXEC, ""},
		mountPoint{"cgroup2", "/sys/fs/cgroup", "cgroup2", plain | unix.MS_NOEXEC, ""},
	)
	if err != nil {
		return err
	}
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		if err := os.Symlink("/proc/self/fd"+target, "/dev/"+name); err != nil {
			return err
		}
	}
	for _, dir := range []string{"/tmp", "/run/lock"} {
		if os.Mkdir(dir, 0o777) == nil {
			if err := unix.Chmod(dir, 0o1777); err != nil {
				return err
			}
		}
	}
	return nil
}

func tune() error {
	// Images seldom carry modprobe, so the kernel calls this program instead.
	if err := os.WriteFile("/proc/sys/kernel/modprobe", []byte("/proc/1/exe"), 0); err != nil {
		return err
	}
	return syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 65536, Max: 1 << 20})
}
