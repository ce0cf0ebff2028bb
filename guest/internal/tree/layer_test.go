package tree

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func describeTree(t *testing.T, root string) string {
	t.Helper()
	var out strings.Builder
	err := walk(root, func(e entry) error {
		content, _ := os.ReadFile(e.path) // a directory has none
		fmt.Fprintf(&out, "%s %s =%s >%s %d:%q\n", e.name, e.info.Mode(), e.sameAs, e.target, len(content), bytes.Trim(content, "\x00"))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLayersRepeatEachChange(t *testing.T) {
	changes, replica := Changes{Upper: t.TempDir()}, t.TempDir()
	for _, script := range []string{
		"mkdir -p a/b keep; echo 1 >a/b/f; ln a/b/f keep/twin; echo x >file; ln -s file link; head -c 100000 /dev/zero >big",
		"echo 2 >a/b/f; chmod 4750 file",
		"mv a 0-first",
		"mv 0-first z-last; truncate -s 1M sparse",
		"rm -r z-last file; touch z-last; mkdir file; ln keep/twin file/third",
		"rm link; mkdir link; rm -r file; ln -s keep file",
		":",
	} {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = changes.Upper
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatal(err, string(out))
		}
		var layer bytes.Buffer
		if err := changes.WriteLayer(&layer); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(layer.String(), "big") != strings.Contains(script, "big") {
			t.Errorf("%s: the layer must have a file only if that has changed", script)
		}
		if err := ApplyLayer(replica, &layer); err != nil {
			t.Fatal(script, err)
		}
		if got, want := describeTree(t, replica), describeTree(t, changes.Upper); got != want {
			t.Fatalf("%s: got\n%s\nwant\n%s", script, got, want)
		}
	}
}
