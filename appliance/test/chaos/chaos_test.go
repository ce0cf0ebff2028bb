package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

var (
	seed  = flag.Uint64("seed", 0, "seed of the operations and faults; 0 draws one")
	kills = flag.Int("kills", 200, "how many kills to make and check")
)

const (
	workers = 3
	// longestRound bounds how long the workers go undisturbed.
	longestRound = 2 * time.Second
)

func TestMain(m *testing.M) { harness.Main(m) }

// A fault is announced before it is struck, so an operation that ends without
// seeing it was not affected by it.
type fault struct {
	appliance bool
	// vm is the ID of the sandbox whose VMM is killed, if any, and pid that VMM.
	vm  string
	pid int
}

// run is one appliance under chaos. Each round has the workers go on until one
// fault is struck, and ends with a check of everything.
type run struct {
	*harness.Appliance
	pool
	template string
	workers  []*worker
	round    int

	fault         atomic.Pointer[fault]
	names, writes atomic.Int64
	cgroups       cgroups

	countsMu sync.Mutex
	counts   map[string]int
}

func TestChaos(t *testing.T) {
	for *seed == 0 {
		*seed = uint64(rand.Uint32())
	}
	t.Logf("make chaos SEED=%d KILLS=%d", *seed, *kills)
	r := &run{Appliance: harness.Start(t), counts: map[string]int{}}
	r.template = r.Tiny(t)
	for i := range uint64(workers) {
		r.workers = append(r.workers, &worker{run: r, random: rand.New(rand.NewPCG(*seed, i+1))})
	}
	random, began := rand.New(rand.NewPCG(*seed, 0)), time.Now()
	defer func() {
		for _, name := range slices.Sorted(maps.Keys(r.counts)) {
			t.Logf("%6d %s", r.counts[name], name)
		}
	}()
	for r.round = 1; r.round <= *kills; r.round++ {
		err := r.disturb(t, random)
		if err == nil {
			err = r.check(t)
		}
		if err != nil {
			t.Fatalf("seed %d, round %d, fault %+v:\n%v", *seed, r.round, *r.fault.Load(), err)
		}
		if r.round%10 == 0 {
			t.Logf("%d kills, %d acknowledged writes, %s", r.round, r.writes.Load(), time.Since(began).Round(time.Second))
		}
	}
	if err := r.finish(t); err != nil {
		t.Fatalf("seed %d, after the last round:\n%v", *seed, err)
	}
	if r.writes.Load() == 0 {
		t.Fatal("no write was acknowledged, so the run shows nothing")
	}
	t.Logf("%d kills in %s: none of %d acknowledged writes lost, nothing leaked", *kills, time.Since(began).Round(time.Second), r.writes.Load())
}

// disturb runs the workers, strikes a fault, and leaves the appliance serving.
func (r *run) disturb(t *testing.T, random *rand.Rand) error {
	// Every round draws the same amount, so that a seed fixes the faults.
	delay, kind, choice := time.Duration(random.Int64N(int64(longestRound))), random.IntN(100), random.IntN(1<<20)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	r.fault.Store(nil)
	failures := make([]error, len(r.workers))
	var working sync.WaitGroup
	for i, w := range r.workers {
		working.Go(func() { failures[i] = w.work(ctx) })
	}
	time.Sleep(delay)

	// Most kills are of the appliance alone, since a VMM's costs a cold boot.
	f := &fault{appliance: kind >= 10}
	if kind < 14 {
		f.vm, f.pid = r.chooseVMM(t, choice)
		f.appliance = f.appliance || f.vm == ""
	}
	r.fault.Store(f)
	if f.appliance {
		r.Stop(t, syscall.SIGKILL)
		cancel() // or the client would repeat its calls to the next appliance
	}
	var err error
	if f.vm != "" {
		if err = syscall.Kill(f.pid, syscall.SIGKILL); errors.Is(err, syscall.ESRCH) {
			err = nil
			r.count("kills of a VMM that had just ended")
		}
	}
	working.Wait()
	r.count(f.String())

	if f.appliance {
		r.cgroups.note(t, r.DataDir)
		r.Launch(t)
	}
	if kind >= 85 {
		time.Sleep(delay / 8)
		r.Stop(t, syscall.SIGKILL)
		r.cgroups.note(t, r.DataDir)
		r.Launch(t)
		r.count("further kills of the appliance as it recovers")
	}
	return errors.Join(append(failures, err)...)
}

func (f *fault) String() string {
	switch {
	case f.vm == "":
		return "kills of the appliance"
	case f.appliance:
		return "kills of the appliance and a VMM"
	}
	return "kills of a VMM"
}

// chooseVMM returns one of this appliance's VMMs, if it has any.
func (r *run) chooseVMM(t *testing.T, choice int) (id string, pid int) {
	ids, _ := harness.VMs(t, r.DataDir)
	for i := range ids {
		id := ids[(i+choice)%len(ids)]
		if pids := harness.VMMProcesses(t, id); len(pids) > 0 {
			return id, pids[0]
		}
	}
	return "", 0
}

// struck reports whether a sandbox's VMM has been killed in this round.
func (r *run) struck(s *sandbox) bool {
	f := r.fault.Load()
	return f != nil && f.vm != "" && f.vm == s.id
}

// excused reports whether the round's fault explains an error. A dead appliance
// explains a lost answer, but not a refusal. Nothing explains a hang.
func (r *run) excused(s *sandbox, err error) bool {
	f := r.fault.Load()
	_, answered := errors.AsType[*api.Error](err)
	return f != nil && !errors.Is(err, context.DeadlineExceeded) && (r.struck(s) || f.appliance && !answered)
}

func (r *run) unique(prefix string) string { return fmt.Sprint(prefix, "-", r.names.Add(1)) }

func (r *run) tally(operation string, err error) {
	if err != nil {
		operation += ", cut short"
	}
	r.count("operations: " + operation)
}

func (r *run) count(what string) {
	r.countsMu.Lock()
	defer r.countsMu.Unlock()
	r.counts[what]++
}

// blame adds to an error what the sandbox has lately been through.
func (s *sandbox) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sandbox %s (%s): %w\nafter:\n\t%s", s.Name, s.id, err, strings.Join(s.history[max(0, len(s.history)-12):], "\n\t"))
}
