package cli

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
)

// errNotUTF8 refuses text that JSON would silently alter.
var errNotUTF8 = errors.New("it is not valid UTF-8")

// flagFunc is a flag that hands each of its values to a function, whole and in
// the order of the command line.
type flagFunc func(string) error

func (f flagFunc) Set(value string) error {
	if !utf8.ValidString(value) {
		return errNotUTF8
	}
	return f(value)
}

func (flagFunc) String() string { return "" }
func (flagFunc) Type() string   { return "string" }

// listFlag appends each value to a list. Commas are not separators.
func listFlag(list *[]string) flagFunc {
	return func(value string) error {
		if value == "" {
			return errors.New("it is empty")
		}
		*list = append(*list, value)
		return nil
	}
}

// refFlag takes a name, an ID or other text, and refuses an empty one, which would mean "not given".
func refFlag(ref *string) flagFunc {
	return func(value string) error {
		if *ref = value; value == "" {
			return errors.New("it is empty")
		}
		return nil
	}
}

// choices is a flag with the words that a shell offers for it.
type choices struct {
	flagFunc
	words []string
}

// choiceFlag takes one of a few words.
func choiceFlag(choice *string, words ...string) choices {
	return choices{func(value string) error {
		if *choice = value; !slices.Contains(words, value) {
			return errors.New("use one of " + strings.Join(words, ", "))
		}
		return nil
	}, words}
}

func asStrings[T ~string](values []T) (words []string) {
	for _, value := range values {
		words = append(words, string(value))
	}
	return words
}

// require makes cmd refuse to run without each of some flags that it has.
func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cmd.Flag(name).Usage += " (required)"
		_ = cmd.MarkFlagRequired(name) // it fails only for a flag that cmd lacks
	}
}

func addOwnerFlag(cmd *cobra.Command, owner *string) {
	cmd.Flags().Var(refFlag(owner), "owner", "make the person or service `NAME` its owner; for admins")
}

// addFieldsFlag adds --unset, which takes the API's names for fields.
func addFieldsFlag(cmd *cobra.Command, unset *[]string, fields ...string) {
	cmd.Flags().Var(choices{func(value string) error {
		*unset = append(*unset, value)
		return choiceFlag(new(string), fields...).Set(value)
	}, fields}, "unset", "remove `FIELD`: "+strings.Join(fields, ", ")+" (repeatable)")
}

// pairFlag puts each KEY=VALUE in a map. The first '=' ends the key, and the
// last value of a key wins.
func pairFlag(m *map[string]string) flagFunc {
	return func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return errors.New("write it as KEY=VALUE")
		}
		if *m == nil {
			*m = map[string]string{}
		}
		(*m)[key] = value
		return nil
	}
}

// countFlag takes a positive number, since zero would mean "not given".
func countFlag(n *int) flagFunc {
	return func(value string) (err error) {
		if *n, err = strconv.Atoi(value); err != nil || *n < 1 {
			return errors.New("use a whole number above zero")
		}
		return nil
	}
}

// secondsFlag takes a number of seconds or a duration. It rounds up, so that a
// short limit does not become none.
func secondsFlag(seconds *int) flagFunc {
	return func(value string) error {
		d, err := time.ParseDuration(value)
		if _, notNumber := strconv.ParseFloat(value, 64); notNumber == nil {
			d, err = time.ParseDuration(value + "s")
		} else if days, notDays := strconv.ParseUint(strings.TrimSuffix(value, "d"), 10, 16); notDays == nil {
			d, err = time.Duration(days)*24*time.Hour, nil
		}
		if err != nil || d < 0 || d > api.MaxTimeoutSeconds*time.Second {
			return errors.New("use seconds or a duration such as 90s, 5m or 7d, up to a year")
		}
		*seconds = int(math.Ceil(d.Seconds()))
		return nil
	}
}

func addSizeFlags(cmd *cobra.Command, size *api.Size) {
	cmd.Flags().Var(countFlag(&size.VCPU), "vcpu", "`N` virtual CPUs")
	cmd.Flags().Var(countFlag(&size.MemoryMiB), "memory-mib", "`N` MiB of memory")
	cmd.Flags().Var(countFlag(&size.DiskMiB), "disk-mib", "`N` MiB of disk")
}

// argCount accepts lo to hi arguments. Its errors never repeat an argument,
// which may be a secret given by mistake.
func argCount(lo, hi int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < lo:
			return usagef("missing argument; write %s", usage)
		case len(args) > hi:
			return usagef("too many arguments; write %s", usage)
		}
		return nil
	}
}
