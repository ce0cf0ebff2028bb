package cli

import (
	"cmp"
	"context"
	"path"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// stdio is the local path that stands for standard input or output.
const stdio = "-"

func (a *app) cpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cp SOURCE DESTINATION",
		Short: "Copy a file or directory to or from a sandbox",
		Long: "Copy a file or directory to or from a sandbox. One side is NAME:PATH; the other is\n" +
			"a local path, or - for standard input or output.\n\n" +
			"If DESTINATION is a directory, the copy goes inside it. End SOURCE with /. to copy\n" +
			"a directory's contents. Write a local path that has a colon as ./a:b.",
		Example: "  ingle cp ./project agent:/workspace\n" +
			"  ingle cp agent:/workspace/report.pdf .\n" +
			"  ingle cp agent:/var/log/app.log - | tail",
		Args: argCount(2, 2),
	}
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		src, dst := parseLocation(args[0], runtime.GOOS), parseLocation(args[1], runtime.GOOS)
		switch {
		case src.path == "" || dst.path == "":
			return usagef("a path is empty")
		case src.sandbox == "" && dst.sandbox == "":
			return usagef("neither side is in a sandbox; write one as NAME:PATH")
		case src.sandbox != "" && dst.sandbox != "":
			return usagef("both sides name a sandbox; one must be local, and a local path with a colon starts with ./")
		}
		t := &transfer{app: a, client: c, sandbox: cmp.Or(src.sandbox, dst.sandbox)}
		if src.sandbox != "" {
			return t.download(ctx, src.path, dst.path)
		}
		return t.upload(ctx, src.path, dst.path)
	})
}

// transfer is one run of cp.
type transfer struct {
	*app
	client  *client.Client
	sandbox string
	meter   meter
}

// location is one side of a copy. A local one has no sandbox.
type location struct {
	sandbox, path string
}

// parseLocation takes arg for NAME:PATH if what precedes its first colon could
// be a sandbox's name or ID and is not a drive letter.
func parseLocation(arg, goos string) location {
	ref, rest, found := strings.Cut(arg, ":")
	if !found || api.CheckName(ref) != nil && !api.IsID(ref) {
		return location{path: arg}
	}
	if letter := len(ref) == 1 && ref[0] > '9'; letter && (goos == "windows" || strings.HasPrefix(rest, `\`)) {
		return location{path: arg}
	}
	return location{sandbox: ref, path: cmp.Or(rest, ".")}
}

// copyName returns the name that a copy of a slash-separated source gets
// inside an existing directory. It is "." when the source has no name of its
// own, as with "dir/.", so that the contents land in the directory itself.
func copyName(source string) string {
	if name := path.Base(source); name != ".." && name != "/" {
		return name
	}
	return "."
}
