package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// withJSON gives cmd the --json flag, which print and printList obey.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON, for scripts")
	return cmd
}

// print writes a result: value for scripts, or view for people.
func (a *app) print(value any, view table) error {
	if !a.json {
		return view.write(a.stdout)
	}
	var document strings.Builder
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(a.stdout, escapeJSON(document.String()))
	return err
}

// printList is print for a table with a header. In place of a header alone,
// people get the hint.
func (a *app) printList(value any, view table, hint string) error {
	if !a.json && len(view) == 1 {
		a.notef("%s", hint)
		return nil
	}
	return a.print(value, view)
}

// notef tells the person at the terminal something that is not a result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, escapeLines(fmt.Sprintf(format, args...)))
}

// table is rows of cells, which are escaped and aligned when written.
type table [][]string

func (t *table) row(cells ...string) { *t = append(*t, cells) }

// field adds a label with a row for each value that is not empty.
func (t *table) field(label string, values ...string) {
	label += ":"
	for _, value := range values {
		if value != "" {
			t.row(label, value)
			label = ""
		}
	}
}

func (t table) write(w io.Writer) error {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape(cell)
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	if err := aligned.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(w, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

// terminal returns the descriptor of a stream that is a terminal.
func terminal(stream any) (fd int, ok bool) {
	f, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	fd = int(f.Fd())
	return fd, term.IsTerminal(fd)
}

func isTerminal(stream any) bool {
	_, ok := terminal(stream)
	return ok
}

func formatPairs(m map[string]string) []string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		lines = append(lines, key+"="+m[key])
	}
	return lines
}

// splitLines splits a message that may end with a command's output.
func splitLines(message string) []string {
	return strings.Split(strings.ReplaceAll(message, "\r\n", "\n"), "\n")
}

func formatTime(t time.Time) string { return t.Local().Format(time.RFC3339) }

func formatAge(age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age < time.Minute:
		return fmt.Sprintf("%ds", max(age, 0)/time.Second)
	case age < 2*time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", age/day)
	}
}

func formatBytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	const prefixes = "KMGTPE"
	value, i := float64(n)/1024, 0
	for ; value >= 1024; i++ {
		value /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", value, prefixes[i])
}

// formatCount and formatMiB leave out zero, which the API uses for "none".
func formatCount(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func formatMiB(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d MiB", n)
}
