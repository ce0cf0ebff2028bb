package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/doctor"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/preview"
	"github.com/ingle-sh/ingle/appliance/internal/vmm/firecracker"
	"github.com/ingle-sh/ingle/appliance/internal/vmm/qemu"
)

// Check finds what Run would refuse in the options and the files that they
// name. It changes nothing, and an appliance may be running.
func Check(opts Options) error {
	if err := opts.check(); err != nil {
		return err
	}
	if _, err := reread(nil, opts.TLSCertFile, opts.TLSKeyFile, "", time.Now()); opts.TLSCertFile != "" && err != nil {
		return fmt.Errorf("--tls-cert-file: %w", err)
	}
	if p := opts.Previews; p.TLSCertFile != "" {
		site, err := preview.ParseSite(cmp.Or(p.URL, "https://*.localhost"))
		if err == nil {
			_, err = reread(nil, p.TLSCertFile, p.TLSKeyFile, site.Wildcard(), time.Now())
		}
		if err != nil {
			return fmt.Errorf("--preview-tls-cert-file: %w", err)
		}
	}
	if _, err := keyring.Load(opts.MasterKeyFile); opts.MasterKeyFile != "" && err != nil {
		return fmt.Errorf("--master-key-file: %w", err)
	}
	ca, err := broker.NewCA()
	if err == nil {
		_, err = newUpstream(opts, ca, nil, slog.New(slog.DiscardHandler))
	}
	return err
}

// CheckVMM refuses a name that --vmm does not take.
func CheckVMM(name string) error {
	return checkChoice("--vmm", name, doctor.AutoVMM, firecracker.Name, qemu.Name)
}

func checkChoice(flag, value string, choices ...string) error {
	if last := len(choices) - 1; !slices.Contains(choices, value) {
		return fmt.Errorf("%s %q is not a choice; use %s or %s", flag, value, strings.Join(choices[:last], ", "), choices[last])
	}
	return nil
}

func (o Options) checkAddresses() error {
	for flag, address := range map[string]string{
		"--listen": o.Listen, "--preview-listen": o.Previews.Listen, "--metrics-listen": o.MetricsListen, "--fleet-listen": o.Fleet.Listen,
	} {
		if address == "" && flag != "--listen" && (flag != "--fleet-listen" || !o.Database.Shared()) {
			continue
		}
		_, port, err := net.SplitHostPort(address)
		if err == nil {
			_, err = net.LookupPort("tcp", port)
		}
		if err != nil || port == "" {
			return fmt.Errorf("%s %q is not an address; give a host and a port, such as 127.0.0.1:7070 or [::]:7070", flag, address)
		}
	}
	for _, name := range o.TLSNames {
		if strings.ContainsAny(name, " \t\r\n/") {
			return fmt.Errorf("--tls-name %q is not a name or an address; give each alone, with commas between them", name)
		}
	}
	if _, err := preview.ParseSite(o.Previews.URL); o.Previews.URL != "" && err != nil {
		return fmt.Errorf("--preview-url %q %w", o.Previews.URL, err)
	}
	return nil
}

func (o Options) check() error {
	err := cmp.Or(CheckVMM(o.VMM), checkChoice("--on-stop", o.OnStop, "auto", "pause", "leave"),
		checkChoice("--log-format", o.Log.Format, "text", "json"), o.checkAddresses(), o.Audit.Check(), o.checkFleet())
	if err != nil {
		return err
	}
	if o.DataDir == "" {
		return errors.New("--data-dir is empty; name a directory")
	}
	if o.ShutdownGrace < 0 {
		return fmt.Errorf("--shutdown-grace %s is negative; use 0s or more", o.ShutdownGrace)
	}
	for prefix, alone := range map[string]bool{
		"": (o.TLSCertFile == "") != (o.TLSKeyFile == ""), "preview-": (o.Previews.TLSCertFile == "") != (o.Previews.TLSKeyFile == ""),
	} {
		if alone {
			return fmt.Errorf("--%stls-cert-file and --%[1]stls-key-file go together; give both or neither", prefix)
		}
	}
	for flag, value := range map[string]float64{
		"--memory-overcommit": o.Admission.MemoryOvercommit, "--cpu-overcommit": o.Admission.CPUOvercommit,
		"--pause-reserve": o.Admission.PauseReserve, "--cost-per-vcpu-hour": o.Rates.VCPUHour, "--cost-per-gib-hour": o.Rates.GiBHour,
		"--max-connections": float64(o.Quota.Connections), "--max-requests-per-second": float64(o.Quota.RequestsPerSecond),
	} {
		if math.IsNaN(value) || value < 0 || value > 1e9 {
			return fmt.Errorf("%s %g is out of range; use 0 to 1e9", flag, value)
		}
	}
	return nil
}

// pausesOnStop reports whether a stop should pause the running sandboxes. For
// "auto", that is when systemd is shutting the host down.
func pausesOnStop(choice string) bool {
	if choice != "auto" {
		return choice == "pause"
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	state, _ := exec.CommandContext(ctx, "systemctl", "is-system-running").Output() // it fails unless all is well
	return strings.TrimSpace(string(state)) == "stopping"
}
