package divert

import (
	"os"
	"syscall"
)

var passedOn = []os.Signal{os.Interrupt, syscall.SIGTERM}

// reachedBoth is always true, since a console sends its events to all of its processes.
func reachedBoth(os.Signal) bool { return true }
