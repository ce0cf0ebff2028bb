package machine

import (
	"context"
	"errors"
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

type switchVM struct {
	vmm.VM
	started, runs bool
}

func (v *switchVM) Run(context.Context) error {
	v.started, v.runs = true, true
	return nil
}

func (v *switchVM) Freeze(context.Context) error {
	if !v.started {
		return errors.New("it has not started")
	}
	v.runs = false
	return nil
}

func TestAHoldOutranksTheOwner(t *testing.T) {
	vm := &switchVM{}
	m := &Machine{vm: &holdable{VM: vm}}
	for i, step := range []struct {
		do   func(context.Context) error
		runs bool
	}{
		{m.Hold, false}, {m.Release, false}, // nobody has asked for it to run
		{m.Hold, false}, {m.vm.Run, false}, {m.Release, true},
		{m.Hold, false}, {m.vm.Freeze, false}, {m.vm.Run, false}, {m.Release, true}, // a checkpoint
		{m.vm.Freeze, false}, {m.Hold, false}, {m.Release, false}, // a pause, whose save must stay true
	} {
		if err := step.do(t.Context()); err != nil || vm.runs != step.runs {
			t.Fatalf("after step %d it runs: %v; error: %v", i, vm.runs, err)
		}
	}
}
