package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 1 << 20

// readFile returns a file's entries by name, or else all that is wrong with them.
func readFile(path string, schema *pflag.FlagSet) (map[string]entry, error) {
	pairs, err := readMapping(path)
	if err != nil {
		return nil, err
	}
	entries := map[string]entry{}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		name, source := pairs[0].Value, fmt.Sprintf("%s:%d", path, pairs[0].Line)
		flag := schema.Lookup(name)
		if flag == nil {
			err = errors.Join(err, fmt.Errorf("%s: %.60q is not a setting; %s", source, hidePasswords(name), suggest(name, schema)))
			continue
		}
		if first, twice := entries[name]; twice {
			err = errors.Join(err, fmt.Errorf("%s: %s is also set at %s; keep one", source, name, first.source))
			continue
		}
		values, wrong := valuesOf(flag, pairs[1])
		entries[name] = entry{source: source, values: values}
		if wrong != nil {
			err = errors.Join(err, fmt.Errorf("%s: %s %w", source, name, wrong))
		} else {
			err = errors.Join(err, entries[name].set(flag))
		}
	}
	return entries, err
}

// readMapping returns the keys and values of a file's one mapping, in turn.
func readMapping(path string) (pairs []*yaml.Node, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over 1 MiB, so it is not a configuration file", path)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return pairs, nil
		} else if err != nil {
			return nil, syntaxError(path, err)
		}
		switch root := document.Content[0]; {
		case root.Tag == "!!null":
		case pairs != nil:
			return nil, fmt.Errorf("%s:%d: a second document begins; remove the ---", path, document.Line)
		case root.Kind != yaml.MappingNode:
			return nil, fmt.Errorf("%s:%d: this is not a setting; write each as `name: value`, with a space after the colon", path, root.Line)
		default:
			pairs = root.Content
		}
	}
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func syntaxError(path string, err error) error {
	text := err.Error()
	if match := yamlError.FindStringSubmatch(text); match != nil {
		path, text = strings.TrimSuffix(path+":"+match[1], ":"), text[len(match[0]):]
	}
	return fmt.Errorf("%s: %s; write UTF-8 lines of `name: value` with no tabs, and quote a value that starts with * or an IPv6 address", path, text)
}

func valuesOf(flag *pflag.Flag, node *yaml.Node) (values []string, err error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch kind, _ := pflag.UnquoteUsage(flag); {
	case node.Kind == yaml.SequenceNode && isList(flag):
		for _, item := range node.Content {
			more, err := valuesOf(flag, item)
			if err != nil {
				return nil, err
			}
			values = append(values, more...)
		}
		return values, nil
	case node.Kind == yaml.SequenceNode:
		return nil, errors.New("takes one value, not a list")
	case node.Kind == yaml.MappingNode:
		return nil, fmt.Errorf("takes no `key: value` under it; give its %s, and indent no setting", kind)
	case node.Tag == "!!null" && isList(flag):
		return nil, nil
	case node.Tag == "!!null":
		return nil, errors.New("has no value; give one, or remove the line")
	case !strings.HasPrefix(node.Tag, "!!"):
		return nil, errors.New("starts with !; quote the value")
	// The commands that read the file run in different directories.
	case (kind == "file" || kind == "directory") && node.Value != "" && !filepath.IsAbs(node.Value):
		return nil, fmt.Errorf("cannot be %.60q; give a path that starts with /", hidePasswords(node.Value))
	}
	return split(flag, strings.TrimSpace(node.Value)), nil
}

func suggest(name string, schema *pflag.FlagSet) string {
	name = strings.TrimPrefix(strings.TrimLeft(strings.ReplaceAll(strings.ToLower(name), "_", "-"), "-"), "ingle-")
	advice, best := "`ingle serve --help` lists them", 0.6
	schema.VisitAll(func(flag *pflag.Flag) {
		if score := levenshtein.Match(name, flag.Name, nil); score > best {
			advice, best = "did you mean "+flag.Name+"?", score
		}
	})
	return advice
}
