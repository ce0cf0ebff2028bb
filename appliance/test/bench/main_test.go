package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

var (
	runs = flag.Int("runs", 20, "how many times each side of a row is measured")

	check = harness.Check

	// lastStart is when an appliance last started a guest, in Unix nanoseconds.
	lastStart atomic.Int64
)

func TestMain(m *testing.M) { harness.Main(m) }

func must[T any](value T, err error) func(testing.TB) T { return harness.Must(value, err) }

// rig is an appliance as an operator runs it, but that admits any load.
type rig struct {
	*harness.Appliance
	// c is a client that checks nothing against the OpenAPI document.
	c *client.Client
}

func newRig(t *testing.T, flags ...string) rig { return newRigIn(t, t.TempDir(), flags...) }

func newRigIn(t *testing.T, dir string, flags ...string) rig {
	flags = append([]string{"--log-level", "info", "--memory-overcommit", "0", "--cpu-overcommit", "0", "--pause-reserve", "0"}, flags...)
	a := harness.StartIn(t, filepath.Join(dir, "appliance"), flags...)
	r := rig{a, must(client.New(client.Config{Endpoint: a.Endpoint, APIKey: a.APIKey}))(t)}
	a.Tiny(t)
	return r
}

// first is the command whose output ends the timing of a start.
var first = []string{"echo", "ready"}

// answer runs the first command in a sandbox, which waits until that can take it.
func (r rig) answer(t *testing.T, id string) error {
	result, err := r.c.Exec(t.Context(), id, api.ExecRequest{Command: api.Command{Args: first}})
	lastStart.Store(time.Now().UnixNano())
	if err == nil && result.Stdout != "ready\n" {
		err = fmt.Errorf("the first command gave %+v", result)
	}
	return err
}

// start creates a sandbox and runs its first command.
func (r rig) start(t *testing.T, spec api.SandboxSpec) (string, error) {
	if spec.Template+spec.FromSnapshot == "" {
		spec.Template = r.Tiny(t)
	}
	sb, err := r.c.CreateSandbox(t.Context(), spec)
	if err != nil {
		return "", err
	}
	return sb.ID, r.answer(t, sb.ID)
}

func (r rig) remove(t *testing.T, id string) { check(t, r.c.DeleteSandbox(t.Context(), id)) }

// timeCreate times a start, and removes the sandbox.
func (r rig) timeCreate(t *testing.T, spec api.SandboxSpec) float64 {
	var id string
	defer func() { r.remove(t, id) }()
	return timed(t, func() { id = must(r.start(t, spec))(t) })
}

// timed returns the milliseconds that work takes, once the machine has finished with what came before.
func timed(t *testing.T, work func()) float64 {
	// An appliance makes its spares again in a lull, which must not fall in the floor's time.
	time.Sleep(time.Until(time.Unix(0, lastStart.Load()).Add(machine.RestockAfter)))
	unix.Sync()
	for tries := 0; tries < 100; tries++ {
		if busyCores(t) <= 0.3 {
			break
		}
	}
	start := time.Now()
	work()
	return float64(time.Since(start)) / float64(time.Millisecond)
}

// busyCores watches the machine for a moment.
func busyCores(t *testing.T) float64 {
	const moment, tick = 100 * time.Millisecond, 10 * time.Millisecond
	ticks := func() (busy int) {
		all := strings.Fields(string(must(os.ReadFile("/proc/stat"))(t)))
		for _, field := range []int{1, 2, 3, 6, 7} { // user, nice, system and interrupts
			busy += must(strconv.Atoi(all[field]))(t)
		}
		return busy
	}
	before := ticks()
	time.Sleep(moment)
	return float64(time.Duration(ticks()-before)*tick) / float64(moment)
}

// interleave takes samples of each side in turn, and gives each its share of going first.
func interleave(count int, sides ...func() float64) [][]float64 {
	samples := make([][]float64, len(sides))
	for run := -1; run < count; run++ {
		for i := range sides {
			side := (run + 1 + i) % len(sides)
			// The first round only warms the caches.
			if sample := sides[side](); run >= 0 {
				samples[side] = append(samples[side], sample)
			}
		}
	}
	return samples
}

// row is a measure in milliseconds. A target of zero is none.
func row(name, variant string, target float64) Result {
	r := Result{Name: name, Variant: variant, Driver: harness.VMM(), Unit: "ms"}
	if target > 0 {
		r.Target = &target
	}
	return r
}

func (r Result) in(unit string) Result {
	r.Unit = unit
	return r
}

func (r Result) report(t *testing.T, ours, baseline []float64) {
	fmt.Println(must(r.Of(ours, baseline).Line())(t))
}

func (r Result) compare(t *testing.T, ours, baseline func() float64) {
	samples := interleave(*runs, ours, baseline)
	r.report(t, samples[0], samples[1])
}

// mounted returns a new file system of a kind.
func mounted(t *testing.T, kind string) string {
	image, dir := filepath.Join(t.TempDir(), "image"), t.TempDir()
	for _, args := range [][]string{{"truncate", "-s", "8G", image}, {"mkfs." + kind, "-q", image}, {"mount", "-o", "loop", image, dir}} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%q: %v: %s", args, err, out)
		}
	}
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

func TestResultsAreMediansAndNearestRanks(t *testing.T) {
	var samples []float64
	for i := 20; i > 0; i-- {
		samples = append(samples, float64(i))
	}
	got := must(Parse("lab-1: " + must(Result{Name: "n"}.Of(samples, []float64{9, 1, 3}).Line())(t)))(t)
	harness.Equal(t, "the row", *got, Result{Name: "n", Ours: 10.5, OursP95: 19, Baseline: 3, BaselineP95: 9, Ratio: 3.5, Runs: 20})
}
