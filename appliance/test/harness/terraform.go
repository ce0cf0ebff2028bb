package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// TerraformCommand returns a run of Terraform in dir, with the provider as built and pointed at the appliance.
func (a *Appliance) TerraformCommand(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	config := filepath.Join(t.TempDir(), "terraformrc")
	Check(t, os.WriteFile(config, fmt.Appendf(nil, `provider_installation {
		dev_overrides { "terraform.local/ingle/ingle" = %q }
	}`, Bin("")), 0o600))
	cmd := exec.Command(Terraform(t), args...)
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), a.Env(), []string{"TF_CLI_CONFIG_FILE=" + config})
	return cmd
}
