package install

import (
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// A pattern that make has expanded can match no test, and so pass.
func TestMakeLeavesPatternsAlone(t *testing.T) {
	t.Parallel()
	commands := newBuilder(t).run(t, `make -C "$1" --dry-run -o fixtures test-firecracker RUN='A$|B$' LAB_ONLY='C$|D$'`, checkout())
	harness.Contains(t, "the commands", commands, `-run 'A$|B$' -only 'C$|D$'`)
}
