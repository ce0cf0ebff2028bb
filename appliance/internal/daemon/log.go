package daemon

import (
	"io"
	"log"
	"log/slog"
	"strings"

	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
)

// NewLogger returns the appliance's logger, and sends it what libraries write
// to the standard one.
func NewLogger(w io.Writer, level slog.Level) *slog.Logger {
	logger := slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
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
