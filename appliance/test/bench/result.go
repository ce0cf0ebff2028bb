// Package bench times the appliance against the least that could do the same
// work. Its tests fail on a wrong answer, never on a time.
package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
)

// marker sets a result apart from the rest of a test's output.
const marker = "BENCH "

// Result is one row of .bench/results.json. Ours and Baseline are medians, and lower is better.
type Result struct {
	Name string `json:"name"`
	// Variant tells apart the rows of one name.
	Variant  string  `json:"variant,omitempty"`
	Driver   string  `json:"driver"`
	Ours     float64 `json:"ours"`
	Baseline float64 `json:"baseline"`
	Unit     string  `json:"unit"`
	Ratio    float64 `json:"ratio"`
	// Target is the most that Ratio should be. It is nil for a row that only explains another.
	Target      *float64 `json:"target"`
	OursP95     float64  `json:"ours_p95"`
	BaselineP95 float64  `json:"baseline_p95"`
	Runs        int      `json:"runs"`
}

// Of completes a row from the samples of each side.
func (r Result) Of(ours, baseline []float64) Result {
	r.Ours, r.OursP95, r.Runs = median(ours), p95(ours), len(ours)
	r.Baseline, r.BaselineP95 = median(baseline), p95(baseline)
	r.Ratio = r.Ours / r.Baseline
	return r
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// p95 goes by the nearest rank.
func p95(samples []float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(0.95*float64(len(samples))))-1]
}

// Line returns the row as a line that Parse reads.
func (r Result) Line() (string, error) {
	encoded, err := json.Marshal(r)
	return marker + string(encoded), err
}

// Parse returns the row in a line of output, or nil if that has none.
func Parse(line string) (*Result, error) {
	_, encoded, found := strings.Cut(line, marker)
	if !found {
		return nil, nil
	}
	r := &Result{}
	if err := json.Unmarshal([]byte(encoded), r); err != nil {
		return nil, fmt.Errorf("read the result in %q: %w", line, err)
	}
	return r, nil
}
