package mcp

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ingle-sh/ingle/appliance/client"
)

// Stdio is a server for one client, which writes to In and reads from Out.
type Stdio struct {
	In      io.Reader
	Out     io.Writer
	Log     *slog.Logger
	Version string
	// Config reaches the appliance. If its key is a sandbox's token, the tools are confined.
	Config client.Config
	// Sandbox, if set, confines the tools to that sandbox, by tokens that are
	// made with the key and revoked at the end.
	Sandbox string
}

// Serve returns when In or ctx ends, which also ends the calls under way.
func (s Stdio) Serve(ctx context.Context) (err error) {
	c, err := client.New(s.Config)
	if err != nil {
		return err
	}
	who, err := c.Caller(ctx)
	if err != nil {
		return err
	}
	sandbox, connect := who.SandboxID, always(c)
	if s.Sandbox != "" {
		// A token is refused any sandbox but its own.
		sb, getErr := c.GetSandbox(ctx, s.Sandbox)
		if getErr != nil {
			return getErr
		}
		if sandbox == "" {
			tokens := &lease{issuer: c, config: s.Config, sandbox: sb.ID, now: time.Now}
			defer func() { err = errors.Join(err, tokens.end(ctx)) }()
			if _, err := tokens.connect(ctx); err != nil {
				return err
			}
			sandbox, connect = sb.ID, tokens.connect
		}
	}
	transport := &sdk.IOTransport{Reader: io.NopCloser(s.In), Writer: unclosed{s.Out}}
	if err := newServer(s.Version, sandbox != "", s.Log).Run(withCaller(ctx, sandbox, connect), transport); ctx.Err() == nil {
		return err
	}
	return nil
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }
