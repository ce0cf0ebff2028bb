package api

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	namePattern   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	idPattern     = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
	envVarPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// IsID reports whether a reference is an ID. No name looks like one.
func IsID(ref string) bool { return idPattern.MatchString(ref) }

// Key returns the name of a map's entry for Error.Field.
func Key(field, key string) string { return fmt.Sprintf("%s[%q]", field, key) }

// Index returns the name of a list's entry for Error.Field.
func Index(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }

// CheckName checks the name of a sandbox, template, secret or policy.
func CheckName(name string) error {
	switch {
	case name == "":
		return Invalid("name", "is required")
	case len(name) > MaxNameLength:
		return Invalid("name", "is %d bytes long; use at most %d", len(name), MaxNameLength)
	case !namePattern.MatchString(name):
		return Invalid("name", "%q is not a valid name; use letters, digits, '.', '_' and '-', starting with a letter or digit", name)
	case IsID(name):
		return Invalid("name", "%q looks like an ID; add a prefix such as \"job-\"", name)
	}
	return nil
}

// CheckEnv checks a map whose keys are environment variables.
func CheckEnv(field string, env map[string]string) error {
	if len(env) > MaxEnvVars {
		return Invalid(field, "has %d variables; use at most %d", len(env), MaxEnvVars)
	}
	total := 0
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !envVarPattern.MatchString(name) {
			return Invalid(Key(field, name), "is not a valid variable name; use letters, digits and '_', not starting with a digit")
		}
		if strings.ContainsRune(env[name], 0) {
			return Invalid(Key(field, name), "holds a NUL byte, which a variable cannot; remove it or encode the value")
		}
		total += len(name) + len(env[name]) + len("=\x00")
	}
	if total > MaxEnvBytes {
		return Invalid(field, "is %d bytes in all; use at most %d and put larger values in files", total, MaxEnvBytes)
	}
	return nil
}

// CheckMetadata checks a sandbox's metadata.
func CheckMetadata(metadata map[string]string) error {
	if len(metadata) > MaxMetadataKeys {
		return Invalid("metadata", "has %d keys; use at most %d", len(metadata), MaxMetadataKeys)
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		switch value := metadata[key]; {
		case key == "" || len(key) > MaxMetadataKeyBytes:
			return Invalid("metadata", "has a key of %d bytes; use 1 to %d", len(key), MaxMetadataKeyBytes)
		case len(value) > MaxMetadataValueBytes:
			return Invalid(Key("metadata", key), "is %d bytes long; use at most %d", len(value), MaxMetadataValueBytes)
		case strings.ContainsRune(key+value, 0):
			return Invalid(Key("metadata", key), "holds a NUL byte; remove it")
		}
	}
	return nil
}

// Or returns s with each zero part taken from defaults.
func (s Size) Or(defaults Size) Size {
	if s.VCPU == 0 {
		s.VCPU = defaults.VCPU
	}
	if s.MemoryMiB == 0 {
		s.MemoryMiB = defaults.MemoryMiB
	}
	if s.DiskMiB == 0 {
		s.DiskMiB = defaults.DiskMiB
	}
	return s
}

// Check checks a size whose defaults are filled in.
func (s Size) Check() error {
	for _, part := range []struct {
		field         string
		value, lo, hi int
	}{
		{"vcpu", s.VCPU, MinVCPU, MaxVCPU},
		{"memory_mib", s.MemoryMiB, MinMemoryMiB, MaxMemoryMiB},
		{"disk_mib", s.DiskMiB, MinDiskMiB, MaxDiskMiB},
	} {
		if part.value < part.lo || part.value > part.hi {
			return Invalid(part.field, "%d is out of range; use %d to %d", part.value, part.lo, part.hi)
		}
	}
	return nil
}

// Check checks each control by itself.
func (c Controls) Check() error {
	for _, part := range []struct {
		field         string
		value, lo, hi int
	}{
		{"pause_after_seconds", c.PauseAfterSeconds, 1, MaxTimeoutSeconds},
		{"pause_when_idle_seconds", c.PauseWhenIdleSeconds, 1, MaxTimeoutSeconds},
		{"delete_after_paused_seconds", c.DeleteAfterPausedSeconds, 1, MaxTimeoutSeconds},
		{"max_run_seconds", c.MaxRunSeconds, 1, MaxTimeoutSeconds},
		{"checkpoint_every_seconds", c.CheckpointEverySeconds, MinCheckpointSeconds, MaxTimeoutSeconds},
		{"checkpoint_keep", c.CheckpointKeep, 1, MaxCheckpointKeep},
		{"disk_mib_per_second", c.DiskMiBPerSecond, 1, MaxMiBPerSecond},
		{"network_mib_per_second", c.NetworkMiBPerSecond, 1, MaxMiBPerSecond},
		{"max_connections", c.MaxConnections, 1, MaxConnections},
		{"max_requests_per_second", c.MaxRequestsPerSecond, 1, MaxRequestsPerSecond},
	} {
		if part.value != 0 && (part.value < part.lo || part.value > part.hi) {
			return Invalid(part.field, "%d is out of range; use %d to %d, or 0 to leave it unset", part.value, part.lo, part.hi)
		}
	}
	if c.Failover && c.CheckpointEverySeconds == 0 {
		return Invalid("failover", "restores the last checkpoint, so set checkpoint_every_seconds too")
	}
	if c.MaxCost < 0 {
		return Invalid("max_cost", "is negative; use an amount above 0, or 0 for no cap")
	}
	return nil
}

// Check checks a command.
func (c Command) Check() error {
	switch {
	case min(len(c.Command), 1)+min(len(c.Args), 1)+min(len(c.Prompt), 1) != 1:
		return Invalid("command", "set one of command (run by /bin/sh -c), args (a program and its arguments) and prompt (for the template's agent)")
	case len(c.Args) > 0 && c.Args[0] == "":
		return Invalid("args[0]", "is empty; name the program to run")
	case c.TimeoutSeconds < 0 || c.TimeoutSeconds > MaxTimeoutSeconds:
		return Invalid("timeout_seconds", "%d is out of range; use 1 to %d, or 0 for no limit", c.TimeoutSeconds, MaxTimeoutSeconds)
	}
	words := map[string]string{"command": c.Command, "prompt": c.Prompt, "working_dir": c.WorkingDir, "user": c.User}
	for i, arg := range c.Args {
		words[Index("args", i)] = arg
	}
	for field, word := range words {
		if err := CheckWord(field, word); err != nil {
			return err
		}
	}
	return CheckEnv("env", c.Env)
}

// CheckWord checks that text can be one argument of a program.
func CheckWord(field, text string) error {
	if len(text) > MaxCommandBytes {
		return Invalid(field, "is %d bytes long; use at most %d and put the rest in a file", len(text), MaxCommandBytes)
	}
	if strings.ContainsRune(text, 0) {
		return Invalid(field, "holds a NUL byte; remove it")
	}
	return nil
}
