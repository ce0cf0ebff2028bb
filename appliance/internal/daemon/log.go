package daemon

import (
	"context"
	"io"
	"log"
	"log/slog"
	"strings"

	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
)

// LogOptions say what is logged, and how.
type LogOptions struct {
	Level slog.Level
	// Format is "text" or "json".
	Format string
}

// NewLogger returns the appliance's logger, and sends it what libraries write
// to the standard one.
func NewLogger(w io.Writer, opts LogOptions) *slog.Logger {
	options := &slog.HandlerOptions{Level: opts.Level}
	var handler slog.Handler = slog.NewTextHandler(w, options)
	if opts.Format == "json" {
		handler = slog.NewJSONHandler(w, options)
	}
	logger := slog.New(withRequestID{handler})
	log.SetFlags(0)
	log.SetOutput(libraryLog{logger})
	return logger
}

// withRequestID adds to a line the ID of the request that its context is of. For
// a call made on behalf of a request in another protocol, it adds that one's too.
type withRequestID struct{ slog.Handler }

func (h withRequestID) Handle(ctx context.Context, record slog.Record) error {
	const key = "request_id"
	has := false
	record.Attrs(func(attr slog.Attr) bool { has = attr.Key == key; return !has })
	record = record.Clone()
	for _, id := range []string{audit.CallerOf(ctx).RequestID, inprocess.OriginOf(ctx)} {
		if id != "" && !has {
			record.AddAttrs(slog.String(key, id))
			has = true
		} else if id != "" && id == inprocess.OriginOf(ctx) {
			record.AddAttrs(slog.String("parent_"+key, id))
		}
	}
	return h.Handler.Handle(ctx, record)
}

func (h withRequestID) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withRequestID{h.Handler.WithAttrs(attrs)}
}

func (h withRequestID) WithGroup(name string) slog.Handler {
	return withRequestID{h.Handler.WithGroup(name)}
}

type libraryLog struct{ logger *slog.Logger }

func (l libraryLog) Write(line []byte) (int, error) {
	// net/http quotes a peer's stray bytes, which could be the echo of a secret.
	text, _, _ := strings.Cut(string(line), " starting with ")
	l.logger.Warn(untrusted.Head(text, 4000))
	return len(line), nil
}
