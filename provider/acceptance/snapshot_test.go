package acceptance_test

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
)

const (
	snapshotAddress = "ingle_snapshot.test"
	forkAddress     = "ingle_sandbox.fork"
)

func TestSnapshotAndFork(t *testing.T) {
	w := newWorkspace(t)
	tiny := w.Tiny(t)
	source := func(name, template string) string {
		return fmt.Sprintf("resource \"ingle_sandbox\" \"test\" {\n name = %q\n template = %s\n env = { TEAM = \"payments\" }\n"+
			"egress = { allow = [{ host = \"example.com\" }] }\n}\n", name, template)
	}
	snapshot := func(name, sandbox string) string {
		return fmt.Sprintf("resource \"ingle_snapshot\" \"test\" {\n name = %q\n sandbox = %s\n}\n", name, sandbox)
	}
	fork := func(from string) string {
		return fmt.Sprintf("resource \"ingle_sandbox\" \"fork\" {\n name = \"snap-fork\"\n from_snapshot = %s\n}\n", from)
	}
	known := fmt.Sprintf("%q", tiny)
	forked := fork("ingle_snapshot.test.name")
	forkIs := func(action plancheck.ResourceActionType) plancheck.PlanCheck {
		return plancheck.ExpectResourceAction(forkAddress, action)
	}
	forkIsWhole := all(w.prints("snap-fork", readFile, "kept"), resource.TestCheckNoResourceAttr(forkAddress, "template"))

	w.run(
		resource.TestStep{Config: w.config("%s", source("snap-source", known)), Check: w.prints("snap-source", writeFile, "kept")},
		resource.TestStep{
			Config: w.config("%s", source("snap-source", known)+snapshot("snap", "ingle_sandbox.test.name")+fork("ingle_snapshot.test.id")),
			Check: all(
				forkIsWhole, w.prints("snap-fork", "echo ${TEAM:-none}", "none"), hasAttr(snapshotAddress, "has_memory", "true"),
				equals(nil, w.ownRules("snap-fork")),
				resource.TestCheckResourceAttrPair(snapshotAddress, "sandbox_id", sandboxAddress, "id"),
				resource.TestCheckResourceAttrPair(snapshotAddress, "id", forkAddress, "snapshot_id"),
			),
		},
		resource.TestStep{ // both are renamed
			Config:           w.config("%s", source("snap-parent", known)+snapshot("snap-renamed", "ingle_sandbox.test.name")+forked),
			ConfigPlanChecks: plans(snapshotAddress, update, forkIs(update), w.warns()),
		},
		resource.TestStep{ // its sandbox is replaced
			Taint:            []string{sandboxAddress},
			Config:           w.config("%s", source("snap-parent", known)+snapshot("snap-renamed", "ingle_sandbox.test.id")+forked),
			ConfigPlanChecks: plans(snapshotAddress, update, forkIs(nothing), w.warns(`Snapshot "snap-renamed" is kept as it is`)),
		},
		resource.TestStep{ // its sandbox is removed
			Config:           w.config("%s", snapshot("snap-renamed", "null")+forked),
			ConfigPlanChecks: plans(snapshotAddress, update, plancheck.ExpectResourceAction(sandboxAddress, destroy), w.warns("A sandbox will lose its disk")),
		},
		resource.TestStep{
			Config: w.config("%s", fork("null")), ConfigPlanChecks: plans(snapshotAddress, destroy, forkIs(update), w.warns()), Check: forkIsWhole,
		},
	)
}

func TestDeletionProtectionFailsThePlan(t *testing.T) {
	l := newLone(t, "protected")
	const protected = `Sandbox "protected" is protected from deletion`
	l.with("deletion_protection = true").apply()
	l.declare("").try("plan", "-json").said(protected)
	l.declare("resource \"ingle_sandbox\" \"test\" {\n name = %q\n template = \"base\"\n}", l.name).try("plan", "-json").said(protected)
	l.with("deletion_protection = false").apply().did(updatesIt)
	l.destroy()
}
