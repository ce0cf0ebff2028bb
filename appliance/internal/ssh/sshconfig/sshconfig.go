// Package sshconfig writes the options with which OpenSSH reaches sandboxes.
// Unlike the server, it builds for every system.
package sshconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// DefaultUser is the SSH user that means the user of the sandbox's template.
	DefaultUser = "_default"
	// DefaultSuffix makes a host name of a sandbox's name or ID.
	DefaultSuffix = ".ingle"
)

var (
	suffixPattern = regexp.MustCompile(`^(\.[a-z0-9][a-z0-9-]*)+$`)
	plainWord     = regexp.MustCompile(`^[A-Za-z0-9_./:-]+$`)
)

// Client says how OpenSSH runs ingle.
type Client struct {
	// Program is ingle's absolute path, and Flags are its way to the appliance.
	Program string
	Flags   []string
	// Suffix ends the host name of every sandbox.
	Suffix string
	// Windows is true where commands are quoted as on Windows.
	Windows bool
}

// Options returns lines of ssh_config, which also serve as values of -o.
func (c Client) Options() ([]string, error) {
	if !suffixPattern.MatchString(c.Suffix) {
		return nil, fmt.Errorf("%q is not a suffix for host names; use a dot and then lower-case letters, digits and '-', as in %s", c.Suffix, DefaultSuffix)
	}
	for _, word := range append([]string{c.Program}, c.Flags...) {
		if strings.ContainsFunc(word, unicode.IsControl) || strings.Contains(word, "${") || c.Windows && strings.Contains(word, `"`) {
			return nil, fmt.Errorf("OpenSSH's configuration cannot hold %q; use a plainer path", word)
		}
	}
	// %n, unlike %h, keeps the capitals of a name. OpenSSH expands tokens in
	// all of a ProxyCommand, but not in the program of a KnownHostsCommand.
	proxy := c.line(slices.Concat([]string{literal(c.Program), "ssh-proxy"}, c.literalFlags(), []string{"--suffix", c.Suffix, "%n"}))
	hostKey := c.line(slices.Concat([]string{c.Program, "ssh-host-key"}, c.literalFlags(), []string{"%H"}))
	return []string{
		"User " + DefaultUser,
		"ProxyCommand " + proxy,
		"KnownHostsCommand " + hostKey,
		"StrictHostKeyChecking yes",
		"UserKnownHostsFile none",
		"HostKeyAlgorithms ssh-ed25519", // which saves a run of the KnownHostsCommand
		"ForwardAgent no",
		"ForwardX11 no",
		"ServerAliveInterval 30",
	}, nil
}

// Block returns Options as the Host block of a file.
func (c Client) Block() (string, error) {
	options, err := c.Options()
	if err != nil {
		return "", err
	}
	return "Host *" + c.Suffix + "\n  " + strings.Join(options, "\n  ") + "\n", nil
}

// literal keeps OpenSSH from finding tokens in a word.
func literal(word string) string { return strings.ReplaceAll(word, "%", "%%") }

func (c Client) literalFlags() []string {
	var flags []string
	for _, flag := range c.Flags {
		flags = append(flags, literal(flag))
	}
	return flags
}

// line joins words so that a shell and OpenSSH's own splitting both give them
// back. The two differ on a backslash within quotes, so it is put outside them.
func (c Client) line(words []string) string {
	for i, word := range words {
		switch {
		case plainWord.MatchString(word):
		case c.Windows:
			words[i] = `"` + strings.ReplaceAll(word, `\`, "/") + `"`
		default:
			words[i] = "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(word) + "'"
		}
	}
	return strings.Join(words, " ")
}
