// Package config gives flags their values from the environment and from a
// configuration file. A flag beats its variable, which beats the file.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// DefaultFile is read, if it exists, when no other is named.
const DefaultFile = "/etc/ingle/ingle.yaml"

// FileFlag names the configuration file. Empty means none.
const FileFlag = "config"

const (
	fromDefault = "default"
	fromFlag    = "flag"
)

// Variable returns the name of the environment variable that sets a flag.
func Variable(flag string) string {
	return "INGLE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Sources says where each setting came from: "default", "flag", "$VARIABLE" or "FILE:LINE".
type Sources map[string]string

// Apply sets those of a command's flags that are settings and were not given.
// The command must have FileFlag. schema has every setting, and is overwritten:
// the whole file is held to it, whichever part the command uses. Variables that
// are empty, or that name no setting, are ignored.
func Apply(flags, schema *pflag.FlagSet, getenv func(string) string) (Sources, error) {
	entries, err := readChosenFile(flags.Lookup(FileFlag), schema, getenv)
	if err != nil {
		return nil, err
	}
	sources := Sources{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if schema.Lookup(flag.Name) == nil {
			return
		}
		variable := Variable(flag.Name)
		e, inFile := entries[flag.Name]
		switch text := getenv(variable); {
		case flag.Changed:
			sources[flag.Name] = fromFlag
			return
		case text != "":
			e = entry{source: "$" + variable, values: split(flag, text)}
		case !inFile:
			sources[flag.Name] = fromDefault
			return
		}
		sources[flag.Name] = e.source
		err = errors.Join(err, e.set(flag))
	})
	return sources, err
}

func readChosenFile(flag *pflag.Flag, schema *pflag.FlagSet, getenv func(string) string) (map[string]entry, error) {
	path, named := flag.Value.String(), flag.Changed
	if variable := getenv(Variable(FileFlag)); !named && variable != "" {
		path, named = variable, true
	}
	if path == "" {
		return nil, nil
	}
	entries, err := readFile(path, schema)
	if errors.Is(err, fs.ErrNotExist) && !named {
		return nil, nil
	}
	return entries, err
}

// entry is a setting's value, which is several only for a list.
type entry struct {
	source string
	values []string
}

func isList(flag *pflag.Flag) bool {
	_, ok := flag.Value.(pflag.SliceValue)
	return ok
}

// split divides a list that is written as one text.
func split(flag *pflag.Flag, text string) (items []string) {
	if !isList(flag) {
		return []string{text}
	}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

var forms = map[string]string{
	"bool": "true or false", "int": "a whole number, such as 1000", "float64": "a number, such as 1.5", "duration": "a duration, such as 30s, 5m or 48h",
}

func (e entry) set(flag *pflag.Flag) error {
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return list.Replace(e.values)
	}
	text := e.values[0]
	// A flag would read 010 as eight.
	if n, err := strconv.Atoi(text); err == nil && flag.Value.Type() == "int" {
		text = strconv.Itoa(n)
	}
	if flag.Value.Set(text) == nil {
		return nil
	}
	form, ok := forms[flag.Value.Type()]
	if !ok {
		_, usage := pflag.UnquoteUsage(flag)
		form = "the " + usage
	}
	return fmt.Errorf("%s: %s cannot be %.60q; give %s", e.source, flag.Name, hidePasswords(text), form)
}

var flagName = regexp.MustCompile(`--[a-z][a-z-]*`)

// Explain adds to an error that names flags where those were set, unless that
// was on the command line.
func (s Sources) Explain(err error) error {
	if err == nil {
		return nil
	}
	told := map[string]bool{}
	for _, flag := range flagName.FindAllString(err.Error(), -1) {
		name := flag[2:]
		if source := s[name]; source != "" && source != fromDefault && source != fromFlag && !told[name] {
			err, told[name] = fmt.Errorf("%w (%s sets %s)", err, source, name), true
		}
	}
	return err
}

// Setting is a value as it may be shown, and its source.
type Setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

// List returns the settings among flags, by name, without the passwords in URLs.
func (s Sources) List(flags *pflag.FlagSet) (settings []Setting) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			value = strings.Join(list.GetSlice(), ",")
		}
		if source, ok := s[flag.Name]; ok {
			settings = append(settings, Setting{Name: flag.Name, Value: hidePasswords(value), Source: source})
		}
	})
	return settings
}

// userInfo is looser than a URL parser, since a URL that is wrong has a password
// too. It takes in the user's name, which is often a token.
var userInfo = regexp.MustCompile(`(?s)^(\w+://).*@|^[^/].*@`)

// passwordParameter is PostgreSQL's other place for one. Nothing says where one that is wrong ends.
var passwordParameter = regexp.MustCompile(`(?is)(password\s*=).*`)

func hidePasswords(text string) string {
	if strings.Contains(passwordParameter.FindString(text), "@") {
		return "xxxxx" // either may be inside the other
	}
	return passwordParameter.ReplaceAllString(userInfo.ReplaceAllString(text, "${1}xxxxx@"), "${1}xxxxx")
}
