package daemon

import (
	"io"
	"log"
	"log/slog"
	"strings"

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
	logger := slog.New(handler)
	log.SetFlags(0)
	log.SetOutput(libraryLog{logger})
	return logger
}

type libraryLog struct{ logger *slog.Logger }

func (l libraryLog) Write(line []byte) (int, error) {
	// net/http quotes a peer's stray bytes, which could be the echo of a secret.
	text, _, _ := strings.Cut(string(line), " starting with ")
	l.logger.Warn(untrusted.Head(text, 4000))
	return len(line), nil
}
