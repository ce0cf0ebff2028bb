package daemon

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strings"
	"time"
)

func (o Options) check() error {
	if !slices.Contains([]string{"auto", "pause", "leave"}, o.OnStop) {
		return fmt.Errorf("--on-stop %q is not a choice; use auto, pause or leave", o.OnStop)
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
