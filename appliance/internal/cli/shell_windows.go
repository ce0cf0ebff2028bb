package cli

import (
	"context"
	"time"

	"golang.org/x/sys/windows"
)

// watchSize calls check at once and whenever the terminal's size may have
// changed, until ctx ends. Windows has no signal for that.
func watchSize(ctx context.Context, check func()) {
	for tick := time.Tick(250 * time.Millisecond); ; {
		check()
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// obeyEscapes makes a console obey escape sequences, if it is able to.
func obeyEscapes(fd int) (restore func() error) {
	console := windows.Handle(fd)
	var mode uint32
	if windows.GetConsoleMode(console, &mode) != nil || windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) != nil {
		return func() error { return nil }
	}
	return func() error { return windows.SetConsoleMode(console, mode) }
}
