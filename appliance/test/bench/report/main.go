// Command report passes the benchmarks' output through, prints a table of the
// results in it, and writes them to a file as JSON.
//
// Usage:
//
//	report FILE
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/ingle-sh/ingle/appliance/test/bench"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("report: ")
	if len(os.Args) != 2 {
		log.Fatal("name the file for the results")
	}
	if err := run(os.Stdin, os.Stdout, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(in io.Reader, out io.Writer, path string) error {
	var results []*bench.Result
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		fmt.Fprintln(out, lines.Text())
		result, err := bench.Parse(lines.Text())
		if err != nil {
			return err
		}
		if result != nil {
			results = append(results, result)
		}
	}
	if len(results) == 0 {
		return errors.Join(errors.New("no benchmark gave a result"), lines.Err())
	}
	encoded, err := json.MarshalIndent(results, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(lines.Err(), printTable(out, results), os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, append(encoded, '\n'), 0o644))
}

func printTable(out io.Writer, results []*bench.Result) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nNAME\tDRIVER\tRUNS\tOURS\tP95\tBASELINE\tP95\tADDED\tUNIT\tRATIO\tTARGET")
	for _, r := range results {
		verdict := ""
		if r.Target != nil {
			if verdict = fmt.Sprintf("%g met", *r.Target); r.Ratio > *r.Target {
				verdict = fmt.Sprintf("%g MISSED", *r.Target)
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\t%.2f\t%s\n", strings.TrimSpace(r.Name+" "+r.Variant), r.Driver, r.Runs,
			figure(r.Ours), figure(r.OursP95), figure(r.Baseline), figure(r.BaselineP95), figure(r.Ours-r.Baseline), r.Unit, r.Ratio, verdict)
	}
	return table.Flush()
}

// figure keeps three digits, and all of those before the point.
func figure(value float64) string {
	decimals := 2 - math.Floor(math.Log10(math.Abs(value)))
	return strconv.FormatFloat(value, 'f', int(min(max(decimals, 0), 3)), 64)
}
