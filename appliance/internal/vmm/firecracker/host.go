package firecracker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

const (
	minVersion     = "1.16"
	advisedVersion = "1.17"
)

var versionPattern = regexp.MustCompile(`(?m)^(?:Firecracker|Jailer) v(\d+\.\d+\.\d+\S*)`)

// Programs is a Firecracker and the jailer of the same version.
type Programs struct {
	Firecracker, Jailer string
	Version             string
}

// FindPrograms looks for firecracker and jailer on PATH.
func FindPrograms(ctx context.Context) (Programs, error) {
	var p Programs
	var jailerVersion string
	var err error
	if p.Firecracker, p.Version, err = findProgram(ctx, "firecracker"); err != nil {
		return p, err
	}
	if p.Jailer, jailerVersion, err = findProgram(ctx, "jailer"); err != nil {
		return p, err
	}
	switch {
	case p.olderThan(minVersion):
		err = fmt.Errorf("%s is version %s, and Ingle drives %s or later; run `ingle firecracker install`", p.Firecracker, p.Version, minVersion)
	case jailerVersion != p.Version:
		err = fmt.Errorf("firecracker is version %s but jailer is %s; run `ingle firecracker install`", p.Version, jailerVersion)
	}
	return p, err
}

func findProgram(ctx context.Context, name string) (path, version string, err error) {
	if path, err = exec.LookPath(name); err != nil {
		return "", "", fmt.Errorf("%s is not on PATH; run `ingle firecracker install`", name)
	}
	// The jailer names the jail after the file that a symlink leads to.
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", "", err
	}
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	match := versionPattern.FindSubmatch(out)
	if match == nil {
		return "", "", errors.Join(fmt.Errorf("%s --version gave no version", path), err)
	}
	return path, string(match[1]), nil
}

// olderThan compares minor versions, so a development build counts as its release.
func (p Programs) olderThan(version string) bool {
	return semver.Compare(semver.MajorMinor("v"+p.Version), "v"+version) < 0
}

// Warning returns the reason to upgrade, if there is one.
func (p Programs) Warning() string {
	if !p.olderThan(advisedVersion) {
		return ""
	}
	return fmt.Sprintf("Firecracker %s no longer gets security fixes; run `ingle firecracker install` for %s or later", p.Version, advisedVersion)
}

// CheckKVM makes the quick checks of KVM. Only a trial boot shows that it works.
func CheckKVM() error {
	cpu, err := hostCPU()
	if err != nil {
		return err
	}
	if !cpu.virtualizes {
		return errors.New("the CPU has neither the vmx nor the svm flag; use a bare-metal host, or turn on virtualization in the firmware or nested virtualization in the cloud")
	}
	kvm, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("%w; run as root, and load kvm_intel or kvm_amd", err)
	}
	return kvm.Close()
}

type cpuInfo struct {
	identity    string
	virtualizes bool
}

func hostCPU() (cpuInfo, error) {
	raw, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return cpuInfo{}, err
	}
	first, _, _ := strings.Cut(string(raw), "\n\n")
	values := map[string]string{}
	for line := range strings.Lines(first) {
		name, value, _ := strings.Cut(line, ":")
		values[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	flags := strings.Fields(values["flags"])
	return cpuInfo{
		identity:    fmt.Sprintf("%s family %s model %s", values["vendor_id"], values["cpu family"], values["model"]),
		virtualizes: slices.Contains(flags, "vmx") || slices.Contains(flags, "svm"),
	}, nil
}
