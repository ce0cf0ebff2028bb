// Package chaos tests that sandboxes keep their work through any sequence of
// operations and faults. docs/reliability.md describes the method.
package chaos

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const (
	dir = "/workspace"
	// fileSize spans several blocks, so that a file can be torn.
	fileSize = 10_000
)

// Marker is the key under which Look reports the marker process.
const Marker = "marker"

// Guest writes to a sandbox and reads back what it holds. A file's content is
// a token, repeated.
type Guest struct {
	Client *client.Client
	Name   string
}

func content(token string) string { return strings.Repeat(token+"\n", fileSize)[:fileSize] }

// Digest returns what Look reports for a file that was written with token.
func Digest(token string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(content(token)))) }

// Upload replaces a file through the API, which makes it durable.
func (g Guest) Upload(ctx context.Context, file, token string) error {
	_, err := g.Client.WriteFile(ctx, g.Name, dir+"/"+file, "", strings.NewReader(content(token)))
	return err
}

// WriteSynced has the guest write a file, whose name is its token, and fsync it.
func (g Guest) WriteSynced(ctx context.Context, file string) error {
	_, err := g.sh(ctx, fmt.Sprintf("yes %[1]s | head -c %d | dd of=%[1]s conv=fsync", file, fileSize))
	return err
}

// WriteCached is WriteSynced without the fsync. The file is durable once a
// pause or a snapshot has returned.
func (g Guest) WriteCached(ctx context.Context, file string) error {
	_, err := g.sh(ctx, fmt.Sprintf("yes %[1]s | head -c %d >%[1]s", file, fileSize))
	return err
}

// StartMarker starts a process that lives for as long as the guest's memory.
func (g Guest) StartMarker(ctx context.Context, token string) error {
	_, err := g.sh(ctx, "sleep 999999 & echo $! "+token+" >/run/marker")
	return err
}

// Look returns the digest of each file, and under Marker the token of the
// marker process if that lives. It wakes the sandbox, and syncs nothing.
func (g Guest) Look(ctx context.Context) (map[string]string, error) {
	out, err := g.sh(ctx, `set -- *; [ ! -e "$1" ] || sha256sum "$@"
if [ -s /run/marker ] && read pid token </run/marker && kill -0 $pid; then echo $token `+Marker+`; fi`)
	seen := map[string]string{}
	for line := range strings.Lines(out) {
		value, name, _ := strings.Cut(line, " ")
		seen[strings.TrimSpace(name)] = fmt.Sprintf("%.12s", value)
	}
	return seen, err
}

func (g Guest) sh(ctx context.Context, script string) (string, error) {
	process, err := g.Client.Start(ctx, g.Name, api.StreamRequest{Command: api.Command{Command: "set -e; cd " + dir + "; " + script}})
	if err != nil {
		return "", err
	}
	var stdout, stderr strings.Builder
	exit, err := process.Wait(&stdout, &stderr)
	if err == nil && exit.ExitCode != 0 {
		err = api.Errorf(api.CodeGuestFailed, "%q exited with %d: %s", script, exit.ExitCode, &stderr)
	}
	return stdout.String(), err
}
